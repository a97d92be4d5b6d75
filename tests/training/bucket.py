"""A stand-in for a bucket, in memory: whole objects under flat names, and nothing else."""

import io

import fsspec
import pytest
from etils.epath import backend

from jaxgo._buckets import in_bucket
from jaxgo._files import place


class Bucket(fsspec.AbstractFileSystem):
    """It has no folders of its own, no append and no rename. An object appears on closing."""

    protocol, cachable, error = "gs", False, OSError

    def __init__(self):
        super().__init__()
        self.objects, self.requests, self.failing = {}, 0, ()

    def count(self):
        """The requests whose numbers are `failing` raise `error`."""
        self.requests += 1
        if self.requests in self.failing:
            raise self.error("503 Service Unavailable")

    def ls(self, path, detail=True, **_):
        self.count()
        prefix = f"{self._strip_protocol(path)}/".lstrip("/")
        inside = (name.removeprefix(prefix) for name in self.objects if name.startswith(prefix))
        if not (names := sorted({prefix + name.partition("/")[0] for name in inside})):
            raise FileNotFoundError(path)
        kinds = ("file" if name in self.objects else "directory" for name in names)
        rows = [{"name": n, "type": kind, "size": 0} for n, kind in zip(names, kinds, strict=True)]
        return rows if detail else names

    def _open(self, path, mode="rb", **_):
        self.count()
        if mode == "rb":
            if path not in self.objects:
                raise FileNotFoundError(path)
            return io.BytesIO(self.objects[path])
        assert mode == "wb", f"a bucket has no mode {mode}"
        objects = self.objects

        class Upload(io.BytesIO):
            def close(self):
                if not self.closed:
                    objects[path] = self.getvalue()
                super().close()

        return Upload()

    def rm_file(self, path):
        self.count()
        self.objects.pop(path, None)

    def mv(self, *_, **__):
        raise AssertionError("a bucket has no rename")


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    """`gs://` leads to a `Bucket`, and never to the network. Nothing may land on the disk.

    A path's own methods would lead to TensorFlow's `gfile` where that is installed, so they fail.
    """
    stand_in = Bucket()
    own = property(lambda path: None if in_bucket(path) else backend.os_backend)
    monkeypatch.setattr(type(place("gs://stand-in")), "_backend", own)
    monkeypatch.setattr(backend.fsspec_backend, "_get_filesystem", lambda name: stand_in)
    assert backend.fsspec_backend.fs("gs://stand-in") is stand_in
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    yield stand_in
    assert not list((tmp_path / "empty").iterdir())
