"""The Qt window. PyQt6 is GPL-3.0-only, and no other package of ilstream imports it.

`app` opens a `MainWindow`, which holds `controls` around a `Dashboard` of `panels`.
Panels are built from `plots` and `widgets`. `dialogs` are the secondary windows.
"""

import os

# pyqtgraph reads this on import. Two Qt bindings in one process would crash it.
os.environ["PYQTGRAPH_QT_LIB"] = "PyQt6"
