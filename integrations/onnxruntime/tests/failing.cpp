// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Linked into a copy of the provider, where it makes the second run fail as a hung job does.
#include <ane/loaded_model.h>

void realRun(ane::LoadedModel *model, const ane::RunOptions &options) asm(
	"__real__ZN3ane11LoadedModel3runERKNS_10RunOptionsE");
void wrappedRun(ane::LoadedModel *model, const ane::RunOptions &options) asm(
	"__wrap__ZN3ane11LoadedModel3runERKNS_10RunOptionsE");

void wrappedRun(ane::LoadedModel *model, const ane::RunOptions &options)
{
	static int runs = 0;

	if (++runs == 2)
		throw ane::Error(ETIMEDOUT, "the job missed its deadline");
	realRun(model, options);
}
