"""Usage: ignore_case.py SOURCE MOUNTPOINT. Shows SOURCE as a file system that preserves and ignores case."""

import os
import sys

from fusepy import FUSE, Operations

STAT_FIELDS = ("st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size")


def resolve_path(path):
    resolved = sys.argv[1]
    for name in filter(None, path.split("/")):
        entries = os.listdir(resolved) if os.path.isdir(resolved) else []
        resolved = os.path.join(resolved, next((entry for entry in entries if entry.lower() == name.lower()), name))
    return resolved


class IgnoreCase(Operations):
    use_ns = True

    def __call__(self, operation, path, *args):
        return super().__call__(operation, path and resolve_path(path), *args)

    def getattr(self, path, descriptor=None):
        stat = os.fstat(descriptor) if descriptor else os.lstat(path)
        times = {"st_mtime": stat.st_mtime_ns, "st_ctime": stat.st_ctime_ns}
        return {field: getattr(stat, field) for field in STAT_FIELDS} | times

    def readdir(self, path, descriptor):
        return [".", "..", *os.listdir(path)]

    def create(self, path, mode):
        return os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)

    def open(self, path, flags):
        return os.open(path, flags)

    def read(self, path, size, offset, descriptor):
        return os.pread(descriptor, size, offset)

    def write(self, path, data, offset, descriptor):
        return os.pwrite(descriptor, data, offset)

    def release(self, path, descriptor):
        os.close(descriptor)

    def truncate(self, path, length, descriptor=None):
        os.truncate(path, length)

    def utimens(self, path, times):
        os.utime(path, ns=times)

    def rename(self, path, target):
        os.rename(path, resolve_path(target))

    def link(self, path, source):
        os.link(resolve_path(source), path)

    mkdir = staticmethod(os.mkdir)
    rmdir = staticmethod(os.rmdir)
    unlink = staticmethod(os.unlink)


# The kernel must not cache, because several paths name one file.
FUSE(IgnoreCase(), sys.argv[2], foreground=True, nothreads=True, use_ino=True, entry_timeout=0, attr_timeout=0)
