// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "group.h"
#include "report.h"

namespace ane::ort
{

/// Before 1.26, ONNX Runtime numbers the fused nodes of each offer from 0, and fails on equal
/// names.
inline std::atomic<bool> oneOfferOnly;

/// The execution provider of one session.
class Provider : public OrtEp
{
public:
	Provider(Settings settings, const OrtLogger *logger);

private:
	struct Pending {
		Claim claim;
		/// Stands for the claim's piece, if that comes from an EPContext node or goes to
		/// one.
		std::optional<std::string> context;
		/// The graph's name.
		std::string source;
	};

	void claim(const OrtGraph *graph, OrtEpGraphSupportInfo *support);
	Plan plan(const Offer &offer, std::map<uint32_t, Piece> &pieces) const;
	void fuse(Pending pending, const std::vector<const OrtNode *> &nodes,
		  OrtEpGraphSupportInfo *support);
	OrtNodeComputeInfo *compile(const OrtNode *fused, OrtNode **contextNode);

	Session session_;
	Report report_;
	/// ONNX Runtime has each graph's claims compiled before it offers the next.
	std::list<Pending> pending_;
	bool compiled_ = false;
};

} // namespace ane::ort
