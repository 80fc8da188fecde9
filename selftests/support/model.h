// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "system.h"

#include <ane_control.h>

namespace ane::test
{

/// The rig's chip model. Every call but present() throws on a machine without one.
class Model
{
public:
	static bool present();

	/// "key=value;key=value", as Documentation/model.rst lists them.
	void set(const std::string &settings) const;
	std::string get(const std::string &key) const;
	uint64_t count(ane_counter counter) const;
	/// Goes back to the settings of the boot, and lets held jobs go on.
	void restore() const { set("defaults=1"); }

	void hangNextJob() const { set("hang_jobs=1"); }
	void faultNextJob() const { set("fault_jobs=1"); }

	/// From now on jobs start, but do nothing until they are released.
	void hold() const { set("hold=1"); }
	void releaseOne() const { set("release=1"); }
	void releaseAll() const { set("hold=0"); }

	uint64_t jobsStarted() const { return count(ANE_COUNTER_JOBS); }
	void waitUntilBusy() const;

private:
	std::string request(uint32_t kind, const std::string &text) const;
};

} // namespace ane::test
