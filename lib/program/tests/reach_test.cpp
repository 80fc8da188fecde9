// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/inspect.h>
#include <ane/reference.h>

#include "helpers.h"
#include "registers.h"

namespace ane
{
namespace
{

using enum Field;
using enum Generation;
using Change = std::function<void(Task &)>;

std::string verdict(const Program &program)
{
	const Reach reach = judgeReach(program);

	EXPECT_TRUE(reach.certain.empty() || !reach.understood);
	return reach.understood ? "fits" : reach.certain.empty() ? "unknown" : "overruns";
}

/// The verdict on a reference program of one task, after a change to it.
std::string verdict(Generation generation, const char *name, const Change &change)
{
	ProgramParts parts(reference::make(generation, name).program);
	Task task(generation);

	task.load(parts.chain.words(0));
	change(task);
	parts.chain = Chain(generation).append(task);
	return verdict(parts.assemble(name));
}

TEST(Reach, EveryReferenceProgramFits)
{
	for (const Generation generation : { H13, H14 }) {
		for (const std::string &name : reference::names(generation))
			EXPECT_EQ(verdict(reference::make(generation, name).program), "fits")
				<< name;
		EXPECT_EQ(verdict(reference::longChain(generation, 200).program), "fits");
	}
}

TEST(Reach, OneWrongBitInAnOffsetIsACertainOverrun)
{
	for (const Generation generation : { H13, H14 }) {
		for (const Field field : { Src1Offset, Src2Offset, DstOffset })
			for (unsigned bit = 15; bit < 32; bit++)
				EXPECT_EQ(verdict(generation, "add",
						  [&](Task &t) { t.set(field, 1U << bit); }),
					  "overruns");
		EXPECT_EQ(verdict(generation, "conv", [](Task &t) { t.set(CoeffBase, 1 << 20); }),
			  "overruns");
		EXPECT_EQ(verdict(generation, "add", [](Task &t) { t.bind(Port::Source1, 9); }),
			  "overruns");
	}
	EXPECT_EQ(verdict(H13, "add", [](Task &t) { t.set(DstOffset, 0x3000); }), "fits");
	EXPECT_EQ(verdict(H13, "add", [](Task &t) { t.set(DstOffset, 0x3040); }), "overruns");
}

TEST(Reach, AFeatureThatIsNotUnderstoodIsNeitherSafeNorAnOverrun)
{
	const std::vector<Change> features{
		[](Task &t) { t.set(Dout, 2); },
		[](Task &t) { t.set(Cin, 0); },
		[](Task &t) { t.set(Hout, 2); },
		[](Task &t) { t.set(TaskType, 7); },
		[](Task &t) { t.set(ResultElement, 0); },
		[](Task &t) { t.set(DstFormat, 0x03002031); },
		[](Task &t) { t.set(DstFormat, 0x11002031); },
		[](Task &t) { t.set(SrcExtra, 1, 3); },
		[](Task &t) { t.set(ExtraEn, 1, 1); },
		[](Task &t) { t.set(Ox, 2); },
	};

	for (const Generation generation : { H13, H14 })
		for (size_t i = 0; i < features.size(); i++)
			for (const uint32_t offset : { 0, 1 << 20 })
				EXPECT_EQ(verdict(generation, "add",
						  [&](Task &t) {
							  features[i](t.set(DstOffset, offset));
						  }),
					  "unknown")
					<< "feature " << i;
}

TEST(Reach, ASpillMustFitButIsNoCertainOverrun)
{
	const auto spill = [](uint32_t offset) {
		return verdict(H13, "add", [&](Task &t) {
			t.set(ResultType, RouteL2).set(DstEn, 0).set(DstOffset, offset);
		});
	};

	EXPECT_EQ(spill(0), "fits");
	EXPECT_EQ(spill(0x4000), "unknown");
}

TEST(Reach, InterleavedChannelsShareAPlane)
{
	const auto woven = [](uint32_t plane) {
		return verdict(H13, "add",
			       [&](Task &t) { t.set(DstFormat, 0x08002031).set(DstPlane, plane); });
	};

	EXPECT_EQ(woven(0x900), "fits");
	EXPECT_EQ(woven(0x940), "overruns");
}

TEST(Reach, UpsamplingDoublesTheDestination)
{
	const auto doubled = [](uint32_t offset) {
		return verdict(H13, "conv",
			       [&](Task &t) { t.set(Ox, 2).set(Oy, 2).set(DstOffset, offset); });
	};

	EXPECT_EQ(doubled(0x4000 - 0x100), "fits");
	EXPECT_EQ(doubled(0x4000 - 0xc0), "unknown");
}

/// Turns the packet that writes the destination's registers into a second one for the sources'.
void dropDestination(std::span<uint32_t> words)
{
	const auto packet = words.last(8);

	ASSERT_EQ(packet[0], 0x18017800U);
	std::ranges::fill(packet, 0);
	packet[0] = 0x18013844;
}

TEST(Reach, RegistersAreCarriedAlongAChainButNotFromAnotherJob)
{
	ProgramParts parts(reference::make(H13, "add").program);
	Task task(H13);

	task.load(parts.chain.words(0));
	parts.chain.append(task);
	dropDestination(parts.chain.words(1));
	EXPECT_EQ(verdict(parts.assemble("inherits")), "fits");

	parts.chain.patch(0, DstOffset, 0x4000);
	EXPECT_EQ(judgeReach(parts.assemble("inherits")).certain.size(), 2U);

	dropDestination(parts.chain.words(0));
	EXPECT_EQ(verdict(parts.assemble("leftovers")), "unknown");
}

TEST(Reach, RoundsOfCoefficientsCount)
{
	EXPECT_EQ(
		verdict(H14, "conv", [](Task &t) { t.set(OcgSize, 0).set(CoeffRound, 0x100000); }),
		"unknown");
}

} // namespace
} // namespace ane
