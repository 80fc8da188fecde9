// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Makes a hook whose runs fail: those, from 0, at which ANE_TEST_FAILURES has an x.
#include <ane/loaded_model.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

void realRun(ane::LoadedModel *model, const ane::RunOptions &options) asm(
	"__real__ZN3ane11LoadedModel3runERKNS_10RunOptionsE");
void failingRun(ane::LoadedModel *model, const ane::RunOptions &options) asm(
	"__wrap__ZN3ane11LoadedModel3runERKNS_10RunOptionsE");

void failingRun(ane::LoadedModel *model, const ane::RunOptions &options)
{
	static const char *plan = std::getenv("ANE_TEST_FAILURES");

	if (plan && *plan && *plan++ == 'x')
		throw ane::Error(ETIMEDOUT, "the test's job timed out");
	realRun(model, options);
}
