// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The first Linux driver, of 2023, works on a T8103 though it does less than ours.

#include "m1_host.h"

#include <gtest/gtest.h>

namespace ane::test
{
namespace
{

class FirstDriver : public M1Host
{
public:
	explicit FirstDriver(const std::string &settings, const std::string &soc = "t8103")
		: M1Host(soc, "job_us=14000;" + settings)
	{
	}

	/// apple-dart sets up the first DART. The other two get its table, and nothing else.
	void resume()
	{
		raise();
		attach(0, space());
		for (const unsigned index : { 1, 2 })
			write(dart(index) + 0x200, read(dart(0) + 0x200));
		enable();
	}

	/// Takes idle alone for the end.
	std::string execute(const Loaded &loaded)
	{
		fillQueue(loaded);
		push(loaded.workload.program.taskCount());
		for (const uint64_t deadline = now() + 100 * ms; !idle() && now() < deadline;)
			wait(100 * us);
		drainHalf(0x14);
		write(tm(0x6c), read(tm(0x6c)) | 2);
		drainHalf(0x28);
		write(queue(0x000), 0);
		return verdict(loaded);
	}

private:
	/// It reads the count again after each entry.
	void drainHalf(uint32_t count)
	{
		for (uint32_t taken = 0; taken < read(tm(count)); taken++) {
			for (uint32_t word = 1; word <= 4; word++)
				read(tm(count + 4 * word));
		}
	}
};

TEST(OtherDrivers, TheFirstRunsJobsAcrossIdlePowerOffsAsItDidOnAnM1)
{
	FirstDriver driver("behaviour=observed");

	for (unsigned i = 0; i < 23; i++) {
		const Loaded job = driver.load();

		if (i % 8 == 0) {
			driver.lower();
			driver.resume();
		}
		ASSERT_EQ(driver.execute(job), "right") << i;
	}
	EXPECT_EQ(driver.get("behaviour"), "observed");
}

TEST(OtherDrivers, TheFirstNeedsEachOfTheObservedSettings)
{
	const std::map<std::string, std::string> hazards = {
		{ "boot_darts=reset", "H13" },
		{ "idle_lag_us=2", "H9" },
		{ "old_events=hazard", "H16" },
	};

	for (const auto &[setting, hazard] : hazards) {
		FirstDriver driver("behaviour=observed;" + setting);
		const Loaded job = driver.load();

		driver.resume();
		driver.execute(job);
		driver.execute(job);
		EXPECT_EQ(driver.takeHazards().substr(0, hazard.size()), hazard) << setting;
		EXPECT_EQ(driver.get("behaviour"), "strict");
	}
}

TEST(OtherDrivers, StrictUndoesObserved)
{
	FirstDriver driver("behaviour=observed;behaviour=strict");

	EXPECT_EQ(driver.get("boot_darts"), "reset");
	EXPECT_EQ(driver.get("idle_lag_us"), "2");
	EXPECT_EQ(driver.get("old_events"), "hazard");
}

TEST(OtherDrivers, TheBootLoaderSetsUpTheDartsOfT8103Alone)
{
	for (const std::string soc : { "t8103", "t6001" }) {
		FirstDriver driver("boot_darts=set_up", soc);

		driver.raise();
		for (unsigned index = 0; index < 3; index++) {
			EXPECT_EQ(driver.read(driver.dart(index) + 0x100),
				  soc == "t8103" ? 0x80U : 0U);
			EXPECT_EQ(driver.read(driver.dart(index) + 0xfc), soc == "t8103" ? 1U : 0U);
			EXPECT_EQ(driver.read(driver.dart(index) + 0x60) & 0x8000, 0U) << "locked";
		}
	}
}

TEST(OtherDrivers, TheDomainsThatWereOnAtBootAreNamed)
{
	EXPECT_EQ(Board("t8103").get("on_at_boot"), "");
	EXPECT_EQ(Board("t6001", "boot_power=on").get("on_at_boot"), "afr ane_sys ane_sys_cpu");
}

} // namespace
} // namespace ane::test
