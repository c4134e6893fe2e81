from benchmarks.servers import HOST, free_port  # noqa: F401
