"""llama.cpp's server, as a process of its own that ends when its standard input does, so no kill can orphan it."""

import json
import os
import sys

import psutil
import xllamacpp


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    params = xllamacpp.CommonParams()
    params.model.path = settings["file"]
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [settings["secret"]]
    params.n_parallel = settings["slots"]
    params.n_ctx = settings["slots"] * settings["context"]
    params.slot_save_path = settings["folder"] + os.sep
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _cores()
    if not any(device["type"].name.endswith("GPU") for device in xllamacpp.get_device_info()):
        # On a CPU, plain attention writes replies faster.
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    params.ui = False
    params.cors_origins = ""
    params.cache_ram_mib = 0
    params.cache_idle_slots = False
    params.verbosity = 1
    server = xllamacpp.Server(params)
    print(f"listening {server.listening_address}", flush=True)
    sys.stdin.read()
    os._exit(0)


def _cores() -> int:
    physical = psutil.cpu_count(logical=False) or 1
    return min(physical, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else physical


if __name__ == "__main__":
    main()
