# SPDX-License-Identifier: GPL-2.0-only OR MIT
# The front door. Kbuild builds the modules, CMake the C++, and rig/ the rest.

# DKMS names the kernel to build for in KERNELRELEASE.
KDIR ?= /lib/modules/$(or $(KERNELRELEASE),$(shell uname -r))/build
PREFIX ?= /usr/local
CORPUS ?= $(or $(ANE_CORPUS),$(wildcard ../shared/corpus))

# Values reach the scripts through the environment, so they need no quoting.
export KDIR PREFIX DESTDIR CORPUS ONLY FILES INSTALL_PATH AUDIO MODEL

TASK := rig/task

.PHONY: modules demo whisper whisper-check tools install uninstall kselftest-install
.PHONY: dist rpm deb pkgbuild check soak bench models traces fuzz coverage lint docs clean help
.NOTPARALLEL:

modules: ## Build the kernel modules against KDIR (default: the running kernel)
	+@rig/build-modules

demo: ## Boot the rig, compile a network and run it through the module; needs no Mac
	@$(TASK) demo

whisper: ## Transcribe with whisper.cpp and our encoder (AUDIO=FILE.wav, MODEL=tiny)
	@$(TASK) whisper

whisper-check: ## Hold Whisper's real weights against whisper.cpp and PyTorch (ONLY=PATTERN)
	@$(TASK) whisper-check

tools: ## Build build/bin/anectl for this machine
	@$(TASK) tools

install: ## Install the tools, libraries and selftests (PREFIX, DESTDIR)
	@$(TASK) install

uninstall: ## Remove what make install put there (PREFIX, DESTDIR)
	@$(TASK) uninstall

kselftest-install: ## Install the selftests in kselftest's layout (INSTALL_PATH=DIR)
	@$(TASK) kselftest-install

dist: ## Write the source archive in build/dist
	@$(TASK) dist

rpm: ## Build the RPM packages in build/rpm
	@$(TASK) rpm

deb: ## Build the Debian packages in build/deb
	@$(TASK) deb

pkgbuild: ## Write Arch's PKGBUILD and its sources in build/pkgbuild
	@$(TASK) pkgbuild

check: ## Lint, host tests and rig tests (ONLY=PATTERN, CORPUS=DIR)
	@$(TASK) check

soak: ## The rig tests with their full counts (ONLY=PATTERN)
	@$(TASK) soak

bench: ## Measure speed and memory against their targets (ONLY="GROUP...")
	@$(TASK) bench

models: ## Compile and simulate real networks, against ONNX Runtime (ONLY=PATTERN)
	@$(TASK) models

traces: ## Renew the register traces that anectl bringup compares with
	@$(TASK) traces

fuzz: ## Run each fuzzer for 10 minutes (ANE_FUZZ_SECONDS=N, ONLY=REGEX)
	@$(TASK) fuzz

coverage: ## Measure how many of the driver's lines the tests run
	@$(TASK) coverage

lint: ## Run the linters (FILES="FILE..." for just those)
	@$(TASK) lint

docs: ## Build the manual in build/html
	@$(TASK) docs

clean: ## Remove what was built in the checkout; the cache stays
	rm -rf build Module.symvers modules.order .*.cmd .module-common.o
	find drivers dts -type f \( -name '*.o' -o -name '*.ko' -o -name '*.mod' -o -name '*.mod.c' \
		-o -name overlays.bin -o -name '.*.cmd' -o -name modules.order \) -delete

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-18s %s\n", $$1, $$2 }' Makefile
