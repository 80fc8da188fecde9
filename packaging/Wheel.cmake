# SPDX-License-Identifier: GPL-2.0-only OR MIT
# What setup.py builds and installs. It moves the files of "packages" into the Python packages.

set(programs anectl ane-whisper)
set(libraries ane_python onnxruntime_ep_ane)
set(component COMPONENT wheel EXCLUDE_FROM_ALL)

add_custom_target(ane_wheel)
add_dependencies(ane_wheel ${programs} ${libraries})

install(TARGETS ${libraries} LIBRARY DESTINATION packages ${component})
install(TARGETS ${programs} RUNTIME ${component})
install(TARGETS anectl-unzip RUNTIME DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/ane ${component})
install(TARGETS ane_whisper LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/ane ${component})
