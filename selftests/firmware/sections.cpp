// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The sections that the kernel builds for real compiled programs, from the corpus in ANE_CORPUS.
#include "harness/fixture.h"

#include <nlohmann/json.hpp>

namespace ane::test
{

namespace
{

using Sections = BareFixture<Need::M2, Need::Model>;

TEST_F(Sections, HaveTheRecordedDigests)
{
	const char *corpus = std::getenv("ANE_CORPUS");

	if (!corpus || !*corpus)
		skip("ANE_CORPUS names no corpus");
	const auto vectors = glob(std::string(corpus) + "/h14/*/vector.json");
	ASSERT_FALSE(vectors.empty());

	model.set("digests=1");
	for (const std::string &path : vectors) {
		const auto vector = nlohmann::json::parse(readFile(path));
		const std::string file = vector.at("program");
		Workload recorded = workload("add");

		recorded.program = Program::read(path.substr(0, path.rfind('/') + 1) + file);
		Peer peer(recorded);
		peer.job.id();
		std::istringstream digests(model.get("load_digests"));
		for (const char *section :
		     { "generic", "kernel", "descriptor", "operation", "procedure", "tdprop" }) {
			const std::string expected = vector.at("firmware").at("sha256").at(section);
			std::string digest;

			digests >> digest;
			EXPECT_EQ(digest, expected) << path << ": " << section;
		}
	}
	std::printf("# %zu programs\n", vectors.size());
}

} // namespace

} // namespace ane::test
