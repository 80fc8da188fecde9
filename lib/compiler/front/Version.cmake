# SPDX-License-Identifier: GPL-2.0-only OR MIT
# cmake -DVERSION=1.0 -DSOURCES=file;... -DOUTPUT=version.cpp -P Version.cmake

foreach(source IN LISTS SOURCES)
	file(SHA256 ${source} digest)
	string(APPEND digests ${digest})
endforeach()
string(SHA256 digest ${digests})
string(SUBSTRING ${digest} 0 16 digest)
file(WRITE ${OUTPUT} "#include <ane/compiler.h>

std::string ane::compilerVersion()
{
	return \"${VERSION}+${digest}\";
}
")
