# SPDX-License-Identifier: GPL-2.0-only OR MIT
# It uses none of Fedora's own macros, so that "make check" can build it on Debian.

%global dkms_source %{_usrsrc}/%{name}-%{version}
%global kselftests %{_libexecdir}/%{name}/kselftests
%{!?python3_sitearch:%global python3_sitearch %{_prefix}/lib/python3/dist-packages}
# The static library must link with any compiler.
%global _lto_cflags %{nil}
# Plug-ins, which nothing links.
%global __provides_exclude ^lib(ane-whisper|onnxruntime_ep_ane)\\.so

Name:           ane
Version:        1.2.0
Release:        1%{?dist}
Summary:        Driver and tools for the Apple Neural Engine of M1 and M2 Macs
License:        GPL-2.0-only OR MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  cmake >= 3.25
BuildRequires:  cli11-devel
BuildRequires:  dtc
BuildRequires:  fmt-devel
BuildRequires:  gcc-c++
BuildRequires:  gmock-devel
BuildRequires:  gtest-devel
BuildRequires:  json-devel
BuildRequires:  libfdt-devel
BuildRequires:  ninja-build
BuildRequires:  pkgconfig(libcurl)
BuildRequires:  pkgconfig(libdrm)
BuildRequires:  pkgconfig(libhwy)
BuildRequires:  pkgconfig(libzip)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  protozero-devel
BuildRequires:  python3-devel
BuildRequires:  xxhash-devel

Requires:       %{name}-dkms = %{version}-%{release}
Requires:       %{name}-selftests = %{version}-%{release}
Requires:       %{name}-tools = %{version}-%{release}

%description
The kernel driver, anectl and the selftests. Installing changes nothing at boot:
run "sudo anectl bringup -o report.json" next. The driver has been tested on a
model of the chips, and not yet on a Mac.

%package dkms
Summary:        Kernel modules for the Apple Neural Engine, built by DKMS
BuildArch:      noarch
Conflicts:      omarchy-ane-dkms
Requires:       %{name}-dkms-headers = %{version}-%{release}
Requires:       gcc
Requires:       make
Requires(post): dkms >= 3
Requires(preun): dkms >= 3

%description dkms
The source of the driver, and of the module that adds the engine to the device
tree. DKMS builds them for each kernel.

# A package of its own, so that removing the driver takes DKMS from no other module.
%package dkms-headers
Summary:        Give DKMS kernel headers, and no part of another kernel
BuildArch:      noarch
# The headers of Fedora's usual kernel are of no use: it has 4 KiB pages.
Recommends:     kernel-16k-devel
Provides:       kernel-devel-matched
Provides:       kernel-16k-devel-matched

%description dkms-headers
Where dkms requires a kernel's "devel-matched" package, that brings the core of
the newest kernel without its modules, and the next boot has no Wi-Fi. This
empty package stands in for it. "dnf upgrade" still brings the headers of each
new kernel.

%package tools
Summary:        Set up the Apple Neural Engine, and compile and run networks
Requires:       coreutils
Requires:       kmod
Recommends:     %{name}-selftests = %{version}-%{release}

%description tools
The anectl command, its systemd unit and the reference programs.

%package -n libane
Summary:        Library for the Apple Neural Engine

%description -n libane
Compiles ONNX networks and runs them from C or C++,
on the engine or on a simulated one.

%package -n libane-devel
Summary:        Development files for libane
Requires:       libane%{?_isa} = %{version}-%{release}
Requires:       libstdc++-devel

%description -n libane-devel
Headers, the static library, pkg-config and CMake files, and examples.

%package -n python3-ane
Summary:        Python package for the Apple Neural Engine
Requires:       python3-numpy

%description -n python3-ane
Compiles ONNX networks and runs them on NumPy arrays,
on the engine or on a simulated one.

%package onnxruntime
Summary:        ONNX Runtime's execution provider for the Apple Neural Engine

%description onnxruntime
A plug-in for ONNX Runtime 1.24 or later, wherever that came from, and the
Python package that finds it.

%package whisper
Summary:        Run whisper.cpp's encoder on the Apple Neural Engine
Suggests:       whisper-cpp

%description whisper
The ane-whisper command, which starts an unpatched whisper.cpp 1.9.5 or later.

%package selftests
Summary:        Selftests of the Apple Neural Engine's driver

%description selftests
The driver's tests, in kselftest's layout. "anectl bringup" runs them, and so
does %{kselftests}/run_kselftest.sh.

%prep
%setup -q

%build
%set_build_flags
cmake -B build -G Ninja -DANE_SELFTESTS=ON -DCMAKE_BUILD_TYPE=None \
	-DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBDIR=%{_lib} \
	-DCMAKE_INSTALL_LIBEXECDIR=libexec -DANE_PYTHON_DIR=%{python3_sitearch}
cmake --build build %{?_smp_mflags}

%install
packaging/stage.sh build %{buildroot}
mkdir -p %{buildroot}/var/lib/ane %{buildroot}%{_prefix}/lib/firmware/apple/ane

%post dkms
dkms add -m %{name} -v %{version} --rpm_safe_upgrade
for build in /lib/modules/*/build; do
	[ -e "$build/Makefile" ] || continue
	release=$(basename "$(dirname "$build")")
	# --force lets an earlier commit replace a later one, whose removal comes next.
	# Status 77 is a kernel that dkms.conf excludes.
	dkms install -m %{name} -v %{version} -k "$release" --force || [ $? = 77 ] ||
		echo "ane: the modules were not built for $release; see 'anectl doctor'" >&2
done

%preun dkms
dkms remove -m %{name} -v %{version} --all --rpm_safe_upgrade || :

%preun tools
if [ "$1" = 0 ]; then
	systemctl disable --now ane.service || :
fi

%postun tools
if [ "$1" = 0 ]; then
	rm -rf /var/lib/ane || :
fi

%files
%license LICENSE LICENSES

%files dkms-headers

%files dkms
%license LICENSE LICENSES
%{dkms_source}
%{_prefix}/lib/udev/rules.d/70-ane.rules

%files tools
%license LICENSE LICENSES
%{_bindir}/anectl
%dir %{_libexecdir}/%{name}
%{_libexecdir}/%{name}/anectl-unzip
%{_mandir}/man1/anectl.1*
%{_datadir}/%{name}
%{_prefix}/lib/systemd/system/ane.service
%dir /var/lib/ane
# An upgrade erases the files that the earlier package owned and this one does not.
%ghost %attr(644,root,root) /var/lib/ane/boot-guard
%ghost %attr(644,root,root) /var/lib/ane/merged.dtb
%ghost %attr(644,root,root) /var/lib/ane/untested
# What anectl installs, so that removal takes it away.
%dir %{_prefix}/lib/firmware/apple
%dir %{_prefix}/lib/firmware/apple/ane
%ghost %attr(644,root,root) %{_prefix}/lib/firmware/apple/ane/h14_ane_fw_bia_j4xx.macho
%ghost %attr(644,root,root) %{_prefix}/lib/firmware/apple/ane/t602x_ane0_fw_selene_rc4x.macho

%files -n libane
%license LICENSE LICENSES
%{_libdir}/libane.so.*
%{_libdir}/libane-compiler.so.*

# "lib*" takes in the links that old clients look for in /usr/lib.
%files -n libane-devel
%{_includedir}/ane
%{_includedir}/libane
%{_libdir}/libane.so
%{_libdir}/libane-compiler.so
%{_prefix}/lib*/libane*.a
%{_libdir}/cmake/ane
%{_libdir}/pkgconfig/*ane*.pc
%{_datadir}/doc/%{name}

%files -n python3-ane
%license LICENSE LICENSES
%{python3_sitearch}/ane
%{_prefix}/lib*/libane_python.so

%files onnxruntime
%license LICENSE LICENSES
%{_libdir}/libonnxruntime_ep_ane.so
%{python3_sitearch}/onnxruntime_ep_ane

%files whisper
%license LICENSE LICENSES
%{_bindir}/ane-whisper
%{_libdir}/ane

%files selftests
%license LICENSE LICENSES
%dir %{_libexecdir}/%{name}
%{kselftests}
