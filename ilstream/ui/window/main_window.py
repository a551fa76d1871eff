"""The main window: controls above and below the dashboard, and the refresh loop."""

import traceback

from PyQt6.QtCore import Qt, QTimer, pyqtSignal
from PyQt6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PyQt6.QtWidgets import QDialog, QVBoxLayout, QWidget

from ilstream.errors import IlstreamError
from ilstream.live.positions import STRETCH_S
from ilstream.live.session import Session
from ilstream.reports.events import Event
from ilstream.text import live as text
from ilstream.text import tooltips
from ilstream.text.formatting import escape_unprintable
from ilstream.ui.window import widgets
from ilstream.ui.window.controls.banner import Banner
from ilstream.ui.window.controls.noise_bar import NoiseBar
from ilstream.ui.window.controls.settings_menu import SettingsMenu
from ilstream.ui.window.controls.source_bar import SourceBar
from ilstream.ui.window.controls.stipa_button import StipaButton
from ilstream.ui.window.controls.transport import SEEK_STEP_S, Transport
from ilstream.ui.window.controls.view_menu import ViewMenu
from ilstream.ui.window.dashboard import Dashboard
from ilstream.ui.window.dialogs.help import HelpDialog
from ilstream.ui.window.dialogs.saving import SaveController
from ilstream.ui.window.panels.curve import CurvePanel
from ilstream.ui.window.panels.positions import PositionPanel
from ilstream.ui.window.plots.threshold_steps import find_next_step, find_previous_step

_IDLE_REFRESH_MS = 150  # longer than the hop, since each update also triggers a refresh


class MainWindow(QWidget):
    """Displays a session between `attach_session` and `detach_session`."""

    _updated = pyqtSignal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._displayed_fault: Exception | None = None
        self._displayed_write_failure: Exception | None = None
        self._has_refresh_failed = self._is_attached = False
        self.dashboard = Dashboard(session)
        self.save_controller = SaveController(self, self.dashboard.context, self._confirm)
        self.dashboard.context.survey_save_requested.connect(self.save_controller.save_survey)
        self.source_bar = SourceBar(session)
        self.view_menu = ViewMenu(self.dashboard)
        self.save_button = widgets.create_button(
            "Save…", tooltips.SAVE_RUN, "Ctrl+S", self.save_controller.save_run
        )
        self.settings_menu = SettingsMenu(self.dashboard.context)
        self.help_button = widgets.create_button("Help", tooltips.HELP, "F1", self._show_help)
        self.help_dialog: HelpDialog | None = None
        self.banner = Banner(self._reconnect)
        self.keep_button = widgets.create_button(
            "Keep this position",
            tooltips.KEEP_POSITION.format(duration_s=STRETCH_S),
            "K",
            self.dashboard.get_panel(PositionPanel).keep_position,
        )
        self.stipa_button = StipaButton()
        self.transport = Transport(session)
        self.noise_bar = NoiseBar(session)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._refresh)
        self._updated.connect(self._refresh)  # queued, since the monitor's thread emits it
        for key in ("Ctrl+Q", "Ctrl+W"):
            widgets.add_shortcut(self, key, self.close)
        widgets.add_shortcut(self, "F11", self._toggle_full_screen)
        self._create_layout()

    def _create_layout(self) -> None:
        buttons = self.view_menu, self.settings_menu, self.save_button, self.help_button
        top = widgets.create_row(self.source_bar, *buttons)
        top.setStretch(0, 1)
        bottom = widgets.create_row(
            self.keep_button,
            self.stipa_button.button,
            self.transport,
            widgets.STRETCH,
            self.noise_bar,
        )
        bottom.setStretchFactor(self.transport, 1000)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(10, 10, 10, 10)
        layout.setSpacing(8)
        widgets.add_items(layout, top, self.banner, self.dashboard, bottom)
        layout.setStretchFactor(self.dashboard, 1)
        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFocus()

    def attach_session(self) -> None:
        """Start displaying the session, which must have started."""
        self.session.on_update = self._updated.emit
        self.session.events.listeners.append(self._handle_event)
        self._is_attached = True
        self._refresh()

    def detach_session(self) -> None:
        """Stop displaying the session."""
        self.session.on_update = lambda: None
        self._is_attached = False
        self._updated.disconnect()
        self._timer.stop()
        self.stipa_button.stop()

    def show_error(self, error: BaseException) -> None:
        """Show `error`. An unexpected one also stops the meter, so that no wrong value remains."""
        if not isinstance(error, IlstreamError):
            traceback.print_exception(error)
            self.session.stop_with_error(
                error if isinstance(error, Exception) else Exception(error)
            )
        self._displayed_fault = fault = self.session.monitor.fault
        self.banner.show_message(text.format_fault(error), is_fault=fault is not None)

    def _refresh(self) -> None:
        self._timer.start(_IDLE_REFRESH_MS)
        if self.session.is_over:
            for dialog in self.findChildren(QDialog):
                dialog.reject()
            self.close()
        elif not self._has_refresh_failed:
            try:
                self._show_messages()
                self.dashboard.refresh()
                self._refresh_controls()
            except Exception as error:
                self._has_refresh_failed = True
                self.dashboard.show_failure()
                self.show_error(error)

    def _refresh_controls(self) -> None:
        is_simple = self.dashboard.is_simple
        self.source_bar.refresh(is_simple=is_simple)
        self.view_menu.refresh()
        self.stipa_button.refresh(is_offered=not is_simple and self.session.replay is None)
        self.transport.refresh()
        self.noise_bar.refresh(is_simple=is_simple)
        # Hiding the bar disables N, so in the simple view that key can only stop the noise.
        self.noise_bar.setVisible(self.noise_bar.switch.isChecked() or not is_simple)
        self.setWindowTitle(f"{escape_unprintable(self.session.source.name)} \N{EN DASH} ilstream")

    def _handle_event(self, event: Event) -> None:
        """Queue a notice. Runs on the monitor's thread."""
        if event["type"] == "alert":
            self.session.notices.append(text.format_alert(event))
        elif event["type"] == "fault" and self.session.events.command:
            self.session.notices.append(event["message"])

    def _show_messages(self) -> None:
        fault = self.session.monitor.fault
        if fault is not self._displayed_fault:
            self._displayed_fault = fault
            if fault:
                message = text.STOPPED.format(fault=text.format_fault(fault))
                self.banner.show_message(message, is_fault=True)
            else:
                self.banner.hide()
        failure = next(reversed(self.session.writers.failures), None)
        if failure and failure is not self._displayed_write_failure:
            self._displayed_write_failure = failure
            message = text.WRITE_FAILURE.format(error=failure)
            self.banner.show_message(message, is_fault=fault is not None)
        if self.session.notices and not fault:
            self.banner.show_message(self.session.notices.pop())

    def _confirm(self, message: str) -> None:
        if not self.session.monitor.fault:  # a fault keeps the banner, for its Reconnect button
            self.banner.show_message(message, is_confirmation=True)

    def _reconnect(self) -> None:
        self._has_refresh_failed = False
        self.session.reconnect()

    def _show_help(self) -> None:
        self.help_dialog = self.help_dialog or HelpDialog(self)
        self.help_dialog.show()
        self.help_dialog.raise_()

    def _toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        """Handle the keys that are not shortcuts, so that a focused list or slider can use them."""
        threshold, curve = self.session.options.threshold, self.dashboard.get_panel(CurvePanel)
        match event and event.key():
            case Qt.Key.Key_Up:
                curve.set_threshold(find_next_step(threshold))
            case Qt.Key.Key_Down:
                curve.set_threshold(find_previous_step(threshold))
            case Qt.Key.Key_Left:
                self.transport.seek_by(-SEEK_STEP_S)
            case Qt.Key.Key_Right:
                self.transport.seek_by(SEEK_STEP_S)
            case Qt.Key.Key_Home:
                self.transport.seek_to(0)
            case _:
                super().keyPressEvent(event)

    def closeEvent(self, event: QCloseEvent | None) -> None:
        """Offer to save if the user quits, but not after a signal or the end of `--duration`."""
        if event and self._is_attached and not self.session.is_over:
            event.ignore()  # remains in effect if saving raises
            event.setAccepted(self.save_controller.confirm_quit() or self.session.is_over)

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _get_dropped_path(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event and (path := _get_dropped_path(event)):
            event.acceptProposedAction()
            self.source_bar.open_file(path)


def _get_dropped_path(event: QDropEvent) -> str:
    data = event.mimeData()
    return next((url.toLocalFile() for url in data.urls() if url.isLocalFile()), "") if data else ""
