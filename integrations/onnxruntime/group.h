// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "piece.h"
#include "rerun.h"
#include "session.h"

#include <list>
#include <mutex>

namespace ane::ort
{

/// A piece, and what ONNX Runtime calls its inputs and its outputs.
struct Claim {
	Piece piece;
	std::vector<std::string> inputs;
	std::vector<std::string> outputs;
	/// If so, the piece has no bytes of its constants: they are further inputs of each call.
	bool borrowsWeights = false;
};

/// Runs the node that ONNX Runtime has put in the place of a claim, from any thread.
class Group
{
public:
	Group(const Session &session, Claim claim, const OrtNode *fused);

	void compute(OrtKernelContext *context);

private:
	struct Variant;

	std::shared_ptr<Variant> variantFor(const std::vector<Constant> &inputs);
	void prepare(Variant &variant, const std::vector<Constant> &inputs,
		     OrtKernelContext *context);
	void load(Variant &variant, const Model &model);
	Piece withWeights(OrtKernelContext *context) const;
	void runOnEngine(const std::vector<Constant> &inputs, OrtKernelContext *context);
	void runOnCpu(std::span<const OrtValue *const> inputs, OrtKernelContext *context,
		      const std::string &reason);

	const Session &session_;
	Piece piece_;
	std::vector<Role> roles_;
	/// Where the call has each of the piece's. It lacks outputs that nothing reads.
	std::vector<size_t> inputSlots_;
	std::vector<std::optional<size_t>> outputSlots_;
	std::map<std::string, size_t> weightSlots_;

	std::mutex variantsLock_;
	/// The one that was used last comes first.
	std::list<std::shared_ptr<Variant>> variants_;

	std::mutex rerunLock_;
	std::optional<Rerun> rerun_;
};

} // namespace ane::ort
