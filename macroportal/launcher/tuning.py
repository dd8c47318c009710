"""The embedded server's settings, worked out at each start for the machine that it is on."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

MEGABYTE = 1024 * 1024


def server_options(data: Path, *, durable: bool) -> list[str]:
    memory = _memory() // MEGABYTE
    # PostgreSQL keeps the log's files for reuse, so a runaway script must not leave a disk of them.
    log_room = max(shutil.disk_usage(data).total // MEGABYTE // 10, 64)
    settings = {
        "listen_addresses": "",
        # The data folder, which only the server's user can enter.
        "unix_socket_directories": ".",
        "port": 5432,
        "password_encryption": "scram-sha-256",
        "fsync": "on" if durable else "off",
        # Tables filled in the transaction that creates them then skip the write-ahead log.
        "wal_level": "minimal",
        "max_wal_senders": 0,
        "max_connections": 300,
        "max_locks_per_transaction": 512,
        "shared_buffers": f"{_between(128, memory // 8, 8192)}MB",
        "effective_cache_size": f"{memory // 2}MB",
        "work_mem": f"{_between(8, memory // 256, 128)}MB",
        "maintenance_work_mem": f"{_between(64, memory // 32, 1024)}MB",
        "max_wal_size": f"{min(_between(1024, memory // 4, 16384), log_room)}MB",
        "random_page_cost": 1.1,
        "jit": "off",
        "lc_messages": "C",
        "log_checkpoints": "off",
        # Failed statements are users' SQL, with their figures in it.
        "log_min_error_statement": "panic",
    }
    # A container's /dev/shm is often 64 MB, too little for parallel plans.
    with suppress(OSError):
        shared = os.statvfs("/dev/shm")
        if shared.f_blocks * shared.f_frsize < 1024 * MEGABYTE:
            settings["dynamic_shared_memory_type"] = "sysv"
    return [f"--{name}={value}" for name, value in settings.items()]


def _memory() -> int:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):
        return min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory


def _between(least: int, value: int, most: int) -> int:
    return max(least, min(value, most))
