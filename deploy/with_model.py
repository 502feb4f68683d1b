"""Run a command with a real model: the model configured in the environment, or a local model.

    python deploy/with_model.py [--local] COMMAND...

The local model is SmolLM2-1.7B-Instruct on Ollama. It is installed once, under ~/.cache/redraft.
"""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dotenv import dotenv_values
from huggingface_hub import snapshot_download

DEPLOY_DIRECTORY = Path(__file__).parent
CACHE_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "redraft"
MODEL_REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
MODEL_NAME = "smollm2-1.7b"


def print_status(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def install_ollama() -> str:
    """Install Ollama if missing, and return the path of its executable."""
    arguments = ["ollama", "-", "ollama", "ollama=*=cpu*"]
    directory = subprocess.check_output([DEPLOY_DIRECTORY / "install.sh", *arguments], text=True)
    return str(Path(directory.strip()) / "ollama")


@contextmanager
def run_ollama_server(ollama_path: str) -> Iterator[dict[str, str]]:
    """Run Ollama on a free port, and yield the environment variables for its commands."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    env = os.environ | {
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(CACHE_DIRECTORY / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    with (
        (CACHE_DIRECTORY / "ollama.log").open("w") as log_file,
        subprocess.Popen(
            [ollama_path, "serve"], env=env, stdout=log_file, stderr=log_file
        ) as server,
    ):
        try:
            while subprocess.run([ollama_path, "list"], env=env, capture_output=True).returncode:
                if server.poll() is not None:
                    sys.exit(f"Ollama did not start. See {log_file.name}.")
                time.sleep(0.1)
            yield env
        finally:
            server.terminate()


def ensure_model(ollama_path: str, env: dict[str, str]) -> None:
    """Download and quantize the model, unless already installed."""
    show_process = subprocess.run([ollama_path, "show", MODEL_NAME], env=env, capture_output=True)
    if show_process.returncode == 0:
        print_status(f"Using the local model {MODEL_NAME} in {CACHE_DIRECTORY}.")
        return
    print_status(
        f"Downloading {MODEL_REPOSITORY} (3.4 GB, once) to {CACHE_DIRECTORY}. Ctrl-C cancels."
    )
    weights_directory = CACHE_DIRECTORY / "weights"
    snapshot_download(
        MODEL_REPOSITORY,
        local_dir=weights_directory,
        allow_patterns=["*.json", "*.safetensors", "merges.txt"],
        ignore_patterns=["*/*"],
    )
    modelfile = weights_directory / "Modelfile"
    # Without this template, Ollama's import of the weights cannot call tools.
    modelfile.write_text(
        f"FROM {weights_directory}\n{(DEPLOY_DIRECTORY / 'Modelfile.template').read_text()}"
    )
    print_status("Converting the model for Ollama, which takes about two minutes.")
    create_command = [ollama_path, "create", MODEL_NAME, "-f", str(modelfile), "-q", "q4_K_M"]
    create_process = subprocess.run(create_command, env=env, capture_output=True, text=True)
    if create_process.returncode:
        sys.exit(f"Ollama could not convert the model: {create_process.stderr[-300:]}")
    shutil.rmtree(weights_directory)


def main(command: list[str]) -> int:
    """Run `command`, and return its exit code. A leading `--local` forces the local model."""
    variables = dotenv_values(".env") | os.environ
    if command[0] == "--local":
        command = command[1:]
    elif variables.get("OPENAI_API_KEY") or variables.get("OPENAI_BASE_URL"):
        return subprocess.call(command)
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    ollama_path = install_ollama()
    with run_ollama_server(ollama_path) as env:
        ensure_model(ollama_path, env)
        model_variables = {
            "OPENAI_BASE_URL": f"http://{env['OLLAMA_HOST']}/v1",
            "OPENAI_API_KEY": "",
            "REDRAFT_MODEL": MODEL_NAME,
        }
        return subprocess.call(command, env=os.environ | model_variables)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
