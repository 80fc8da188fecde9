// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "failed_forms.h"
#include "sample_model.h"

#include <fstream>

#include <gmock/gmock.h>

namespace ane::test
{
namespace
{

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// The sample's only form has the evidence "apple".
void loadSampleDespite(const std::string &name, Evidence evidence)
{
	const std::array failed{ FailedForm{ name, evidence, "form/x", "hung the engine" } };

	refuseFailedForms(sampleModel(Generation::H13), failed);
}

class FormList : public testing::Test
{
protected:
	~FormList() override { unlink(path.c_str()); }

	std::vector<FailedForm> read(const std::string &text) const
	{
		std::ofstream(path) << text;
		return readFailedForms(path);
	}

	const std::string path = testing::TempDir() + "failed-forms-" + std::to_string(getpid());
};

TEST(FailedForms, AreRefusedByNameAtTheirEvidenceAndBelow)
{
	for (const Evidence evidence : { Evidence::Silicon, Evidence::Apple })
		EXPECT_THAT([&] { loadSampleDespite("add a scalar", evidence); },
			    ThrowsMessage<Error>(AllOf(HasSubstr("'add a scalar', which hung the"),
						       HasSubstr("--retry form/x"))));
	EXPECT_NO_THROW(loadSampleDespite("add a scalar", Evidence::Inferred));
	EXPECT_NO_THROW(loadSampleDespite("softmax", Evidence::Silicon));
}

TEST_F(FormList, ComesBackAsItWasWritten)
{
	const std::vector<FailedForm> forms = {
		{ "convolution, stride 2", Evidence::Apple, "form/a", "gave a wrong result" },
		{ "max pool", Evidence::Inferred, "network", "reset the machine" },
	};

	EXPECT_TRUE(readFailedForms(path).empty());
	EXPECT_EQ(read(encodeFailedForms(forms)), forms);
}

TEST_F(FormList, IsNeverTakenForEmptyIfItIsDamaged)
{
	EXPECT_THAT([&] { read("# note\nmax pool\tinfer"); },
		    ThrowsMessage<Error>(HasSubstr("line 2 of " + path)));
	EXPECT_THAT([&] { read(std::string(300 << 10, '#')); },
		    ThrowsMessage<Error>(HasSubstr("limit of 256 KiB")));
}

} // namespace
} // namespace ane::test
