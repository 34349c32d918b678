"""Any chat model from Hugging Face on the CPU, many calls at once: OpenVINO GenAI behind a server on loopback."""
