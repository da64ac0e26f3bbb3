"""Execute a notebook in this process, which saves starting a kernel and importing for each page."""

import sys
from base64 import b64encode
from contextlib import chdir, redirect_stdout
from io import TextIOBase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from nbformat import NotebookNode
from traitlets.config import Config


class NotebookError(Exception):
    """A cell of a notebook raised an exception."""


class RecordingShell(InteractiveShell):
    """An IPython shell that appends what a cell displays to `outputs`, in nbformat's schema."""

    outputs: list[NotebookNode]

    def record_display(self, data: dict[str, Any], metadata: dict[str, Any] | None) -> None:
        encoded = {
            mime_type: b64encode(value).decode() if isinstance(value, bytes) else value
            for mime_type, value in data.items()
        }
        self.outputs.append(
            NotebookNode(output_type="display_data", data=encoded, metadata=metadata or {})
        )

    def record_text(self, text: str) -> None:
        if not self.outputs or self.outputs[-1].output_type != "stream":
            self.outputs.append(NotebookNode(output_type="stream", name="stdout", text=""))
        self.outputs[-1].text += text

    def enable_gui(self, gui: object = None) -> None:
        """Do nothing: `%matplotlib inline` calls this, and needs no event loop."""

    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing: `execute_notebook` raises the exception."""


class _RecordingHook(DisplayHook):
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        RecordingShell.instance().record_display(format_dict, md_dict)


class _RecordingPublisher(DisplayPublisher):
    def publish(self, data: Any, metadata: Any = None, *args: Any, **kwargs: Any) -> None:
        RecordingShell.instance().record_display(data, metadata)


class _RecordingStream(TextIOBase):
    def write(self, text: str) -> int:
        if text:
            RecordingShell.instance().record_text(text)
        return len(text)


def execute_notebook(notebook: NotebookNode, working_directory: Path, name: str) -> None:
    """Run the code cells in an empty namespace, and store their outputs in `notebook`."""
    with TemporaryDirectory() as ipython_directory:
        shell = RecordingShell.instance(
            config=Config(HistoryManager={"enabled": False}),
            ipython_dir=ipython_directory,
            displayhook_class=_RecordingHook,
            display_pub_class=_RecordingPublisher,
        )
    shell.reset()
    matplotlib.rcParams["backend"] = "module://matplotlib_inline.backend_inline"  # as in Jupyter
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    with chdir(working_directory), matplotlib.rc_context():
        for execution_count, cell in enumerate(code_cells, start=1):
            shell.outputs = []
            with redirect_stdout(_RecordingStream()):
                result = shell.run_cell(cell.source, store_history=True)
            cell.update(outputs=shell.outputs, execution_count=execution_count)
            if error := result.error_before_exec or result.error_in_exec:
                print(cell.source, file=sys.stderr)
                raise NotebookError(
                    f"The notebook {name} raised {type(error).__name__}: {error}"
                ) from error
