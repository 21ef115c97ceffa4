import pytest

from cavity.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in a scratch folder, and returns its exit code, output and complaints."""
    monkeypatch.chdir(tmp_path)

    def run_command(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        return stopped.value.code, *capsys.readouterr()

    return run_command
