// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A client that is starved of the CPU must not be holding the engine.
#include "harness/bringup.h"

#include <unistd.h>

namespace ane::test
{

namespace
{

/// Only the engine's owner writes its registers, and the trace says who did and in what context.
class Preemption : public BareFixture<Need::Root>
{
protected:
	Preemption()
	{
		if (plainSequences())
			skip("with bringup=1 no client ever owns the engine");
		if (!exists(tracefs + "events/ane"))
			skip("needs tracefs");
		writes.emplace(tracefs + "events/ane/ane_reg_write/enable", "1");
		writeFile(tracefs + "trace", "");
	}

	/// The flags of each write by this thread, such as "b.." or "..s".
	std::vector<std::string> ownContexts() const
	{
		std::istringstream lines(readFile(tracefs + "trace"));
		const std::string self = "-" + std::to_string(gettid()) + " ";
		std::vector<std::string> found;

		for (std::string line; std::getline(lines, line);)
			if (line.find(self) < line.find('['))
				found.push_back(line.substr(line.find(']') + 2, 3));
		return found;
	}

	const std::string tracefs = "/sys/kernel/tracing/";
	std::optional<Override> writes;
};

TEST_F(Preemption, IsOffWheneverAClientOwnsTheEngine)
{
	{
		Peer first;
		Peer second("add");

		for (Job *job : { &first.job, &first.job, &second.job, &second.job })
			ASSERT_THAT(job->run(), MatchesReference());
		if (isM1()) {
			driver::powerOff();
			ASSERT_THAT(second.job.submit(), MatchesReference());
		}
	}

	// Dots mean that interrupts and bottom halves are on, and that this is neither.
	EXPECT_THAT(ownContexts(), Each(Not(testing::MatchesRegex("[.].[.]"))));
	EXPECT_THAT(ownContexts(), testing::Contains(testing::StartsWith("b")));
}

} // namespace

} // namespace ane::test
