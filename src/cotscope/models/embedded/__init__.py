"""A real model on the CPU, with no key and no set-up: llama.cpp's server on loopback."""
