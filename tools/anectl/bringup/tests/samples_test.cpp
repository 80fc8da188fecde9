// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Every form that the compiler can emit has a step, and each step tries just that form.
#include "../samples.h"
#include "../sketch.h"

#include <ane/verify.h>

#include <filesystem>
#include <fstream>
#include <regex>
#include <set>

#include <gmock/gmock.h>

namespace anectl::bringup
{
namespace
{

using Labels = std::set<std::string>;

std::string labelOf(const ane::FormUse &form)
{
	return form.name + " (" + toString(form.evidence) + ")";
}

Labels formsOf(const ane::Model &model)
{
	Labels labels;

	for (const ane::ModelLayer &layer : model.layers())
		for (const ane::FormUse &form : layer.forms)
			labels.insert(labelOf(form));
	return labels;
}

/// A few layers of any kinds, over an image or a matrix of any size.
ane::Model anyModel(std::minstd_rand &random, ane::Generation generation)
{
	const auto pick = [&](std::initializer_list<int64_t> choices) {
		return choices.begin()[random() % choices.size()];
	};
	const int64_t channels = pick({ 3, 16, 32 });
	const int64_t width = pick({ 1, 7, 14, 28, 64, 128, 200, 600 });
	const int64_t height = width > 64 ? pick({ 1, 64, 128 }) : width;
	const int64_t kernel = std::min({ pick({ 1, 2, 3, 5, 7 }), height, width });
	Sketch s("any");
	Sketch::Value x = s.input({ 1, channels, height, width });

	if (pick({ 0, 1 }))
		s.keepPlain();
	switch (random() % 10) {
	case 0:
	case 1:
	case 2:
		x = s.convolve(x, { channels, channels, kernel, pick({ 1, 2 }),
				    pick({ 0, kernel / 2 }), pick({ 0, 1 }) == 1,
				    pick({ 0, 1 }) == 1 });
		break;
	case 3:
		x = s.node("MatMul", { x, s.weights({ width, pick({ 8, 128 }) }, width) });
		break;
	case 4:
		x = s.node("MatMul", { x, s.input({ width, pick({ 32, 64, 128 }) }) });
		break;
	case 5:
		x = s.node("Attention", { x, x, x });
		break;
	case 6:
		x = s.node("LayerNormalization", { x, s.random({ width }, 1, 2) });
		break;
	case 7:
		x = s.node("Resize", { x, "", s.constant({ 4 }, { 1, 1, 2, 2 }) },
			   { { "mode", std::string(pick({ 0, 1 }) ? "nearest" : "linear") } });
		break;
	case 8:
		x = s.node(pick({ 0, 1 }) ? "Sub" : "Max",
			   { x, s.input({ pick({ 1, channels }), 1, 1 }) });
		break;
	default:
		x = s.node(pick({ 0, 1 }) ? "MaxPool" : "AveragePool", { x },
			   { { "kernel_shape", ane::Dims{ kernel, kernel } } });
	}

	constexpr std::array last = {
		"Relu",      "LeakyRelu", "Sigmoid",       "Abs",
		"Transpose", "Softmax",   "GlobalMaxPool", "GlobalAveragePool"
	};
	return s.compile(s.node(last[random() % last.size()], { x }), generation);
}

class Samples : public testing::TestWithParam<ane::Generation>
{
protected:
	Labels stepped() const
	{
		Labels labels;

		for (const FormSample &sample : samples)
			EXPECT_TRUE(labels.insert(labelOf(sample.form)).second) << sample.form.name;
		return labels;
	}

	const std::vector<FormSample> samples = formSamples(GetParam());
};

TEST_P(Samples, EachHasItsOwnFormAndNoOther)
{
	for (const FormSample &sample : samples) {
		Labels forms = formsOf(sample.compile());

		// An earlier step has tried that.
		if (sample.form.evidence == ane::Evidence::Inferred)
			forms.erase(labelOf({ sample.form.name, ane::Evidence::Apple }));
		EXPECT_EQ(forms, Labels{ labelOf(sample.form) });
	}
}

TEST_P(Samples, ComeInOrderOfEvidence)
{
	EXPECT_TRUE(std::ranges::is_sorted(
		samples, {}, [](const FormSample &sample) { return sample.form.evidence; }));
}

TEST_P(Samples, CoverEachClassThatModelsOfAnySizeGet)
{
	const Labels known = stepped();
	std::minstd_rand random(1);
	Labels seen;

	for (int i = 0; i < 300; i++)
		seen.merge(formsOf(anyModel(random, GetParam())));
	EXPECT_THAT(seen, testing::IsSubsetOf(known));
	EXPECT_GT(seen.size(), known.size() * 2 / 3);
}

/// Values that had died away or blown up would agree with those of any engine.
TEST_P(Samples, TheNetworksValuesKeepTheirSize)
{
	const ane::Model model = networkSample(GetParam()).compile();

	EXPECT_GT(model.layers().size(), 52U);
	ane::trace(model, ane::seededInputs(model),
		   [](size_t layer, std::span<const ane::Half> values) {
			   float largest = 0;

			   for (const ane::Half value : values)
				   largest = std::max(largest, std::abs(value.toFloat()));
			   EXPECT_THAT(largest, testing::AllOf(testing::Gt(0.5), testing::Lt(100)))
				   << "layer " << layer;
		   });
}

INSTANTIATE_TEST_SUITE_P(, Samples, testing::Values(ane::Generation::H13, ane::Generation::H14),
			 [](const auto &test) { return test.index ? "H14" : "H13"; });

/// A form's name is never made at run time, and the forms have no other text but errors.
TEST(FormNames, AreAllAmongTheSamples)
{
	const std::regex text(R"re(//.*|#include.*|fail\([^;]*;|static_assert[^;]*;|"([^"]+)")re");
	Labels inSource;
	Labels sampled;

	for (const auto &entry : std::filesystem::directory_iterator(FORMS_FOLDER)) {
		if (!entry.is_regular_file())
			continue;

		const std::string source =
			(std::ostringstream() << std::ifstream(entry.path()).rdbuf()).str();
		for (std::sregex_iterator match(source.begin(), source.end(), text), end;
		     match != end; ++match)
			if ((*match)[1].matched)
				inSource.insert((*match)[1]);
	}
	for (const ane::Generation generation : { ane::Generation::H13, ane::Generation::H14 })
		for (const FormSample &sample : formSamples(generation))
			sampled.insert(sample.form.name);
	EXPECT_EQ(inSource, sampled);
}

} // namespace
} // namespace anectl::bringup
