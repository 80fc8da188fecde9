# SPDX-License-Identifier: GPL-2.0-only OR MIT

# systemd and udev look under lib, whatever the libraries' folder is called.
install(FILES ane.service DESTINATION lib/systemd/system)
install(FILES 70-ane.rules DESTINATION lib/udev/rules.d)
install(FILES update-m1n1.sh DESTINATION ${CMAKE_INSTALL_DATADIR}/ane)

include(Wheel.cmake)
