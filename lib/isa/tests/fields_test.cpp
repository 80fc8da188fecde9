// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "helpers.h"
#include "registers.h"

#include <sstream>

namespace ane
{
namespace
{

using enum Field;
using enum Generation;

/// Every field in order of number, from 0. Programs are built with the numbers, so only ever add to
/// the end.
constexpr const char *released = R"(
TaskId TaskWords NetworkId LinkedNetworkId EndOfNetwork Cycles NextSize Events Exceptions
DebugEvents DebugExceptions Scheduling HasDependency SrcLoc DstLoc QueueDisable LiveResults
NextPointer HeaderForm Src1Tile Src1TileEn Src2Tile Src2TileEn DstTile DstTileEn NextTile
NextTileEn PoweredEngines CoeffTile CoeffTileEn Coeff1Tile Coeff1TileEn Coeff2Tile Coeff2TileEn
Coeff3Tile Coeff3TileEn DependencyId Win Hin Din Src1Element Src2Element ResultElement Cin Cout
Wout Hout Dout Kw Kh OcgSize Sx Sy Px Py Ox Oy DepthKernel Groups Unicast ElemMult UnicastCin
TileHeight PatchWidth PatchHeight Broadcast1 Broadcast2 TransposeSrc1 TransposeSrc2
TransposePlanar SourceRoute SmallSource TaskType WorkUnit0 WorkUnit1 WorkUnit2 ActiveNe SwitchIn
SwitchOut DoubleBuffer Transpose CommonBit29 NeuralHint PowerCategory InputRelu PadMode Src1Type
L2SrcHints Src2Type L2Src1Offset L2Src1Channel L2Src1Row L2Src1Depth L2Src1Group L2Src2Offset
L2Src2Channel L2Src2Row L2Src2Depth L2Src2Group ResultType L2ResultHints L2ResultOffset
L2ResultChannel L2ResultRow L2ResultDepth L2ResultGroup L2Wrap Reduce PeOp Cond Finish Negate1
Negate2 Use2 Bias Scale FinalBias PreScale FinalScale KernelFormat Palettised PaletteBits Sparse
KernelReuse KernelHints OpMode UnitKernel BiasMode MatrixBias BinaryPoint PostScaleMode
Nonlinear MacBit20 MatrixVectorBias AccBias AccBiasShift PostScale PostScaleShift SrcEn
Src1Cache Src1TaskId Src1Dependency Src2Cache Src2TaskId Src2Dependency Src1Hints Src2Hints
Src1Offset Src1OffsetHigh Src1Row Src1Plane Src1Depth Src1Group Src2Offset Src2OffsetHigh
Src2Row Src2Plane Src2Depth Src2Group SrcReserved Src1Format Src2Format SrcHint SrcExtra DstEn
DstCache DstDependency DstTaskId DstBufferMode DstHints DstOffset DstOffsetHigh DstRow DstPlane
DstDepth DstGroup DstFormat Filler KernelSparseHint KernelEn KernelLastTask KernelBit9
KernelTaskCount KernelReserved CoeffOffset CoeffOffsetHigh CoeffEn CoeffCache CoeffTaskId
CoeffBase CoeffSize ExtraEn ExtraCache ExtraTaskId ExtraBase ExtraSize TableEn TableCache
TableTaskId TableAlias TableOffset TableOffsetHigh TableSize CommonBit23 CoeffGroup CoeffRound
L2SrcBit25 PlanarRelu Src1Weave Src2Weave DstWeave SrcFollows SrcAfterNeSource SrcAfterNeResult
L2SrcBit6 L2SrcWeave SrcAfterPeSource SrcAfterPeResult ResultRing ResultAfterNeSource
ResultAfterNeResult L2ResultBit6 L2ResultWeave ResultAfterPeSource ResultAfterPeResult MacBit18
)";

TEST(Fields, KeepTheirNumbers)
{
	std::istringstream names(released);
	size_t number = 0;

	for (std::string name; names >> name; number++)
		ASSERT_EQ(toString(static_cast<Field>(number)), name) << "number " << number;
	EXPECT_EQ(number, placesOf(H13).size());
	EXPECT_EQ(static_cast<unsigned>(TableSize), 202U);
}

TEST(Fields, TheSecondSourceHasTheRoutesOfTheFirst)
{
	for (const Generation generation : { H13, H14 }) {
		EXPECT_EQ(Task(generation).set(Src2Type, RouteMemory).wordOf(Src2Type), 1U << 24);
		EXPECT_EQ(Task(generation).set(Src2Type, RouteChain).wordOf(Src2Type), 3U << 23);
	}
}

TEST(Fields, APartChangesItsWhole)
{
	Task task(H14);

	task.set(L2SrcHints, 0x500170 >> 2).set(SrcAfterPeResult, 0).set(L2SrcWeave, 8);
	EXPECT_EQ(task.get(L2SrcHints), 0x100870U >> 2);
	EXPECT_EQ(task.set(DstFormat, formatHalves).set(DstWeave, 4).get(DstFormat), 0x04002031U);
}

TEST(Fields, TheLongHeaderOfH14NamesTheTaskToWaitFor)
{
	const std::vector<uint32_t> words =
		Task(H14).set(HeaderForm, 3).set(DependencyId, 7).encode();

	ASSERT_EQ(words.size(), 9U);
	EXPECT_EQ(words[8], 7U);
}

} // namespace
} // namespace ane
