"""The board behind other libraries' interfaces: `pgx`, `pettingzoo` and `gymnasium`."""
