//! Function multiversioning, for a build whose flags name no instruction set.
//!
//! The planner works for AVX2, which nearly every x86-64 has; on the others the loop runs as it was written. A nest
//! that would gain enough from it also gets a version for AVX-512.

use ir::{Access, Assign, Class, Expr, ExprKind};
use machine::costs::WIDER_VERSION;
use machine::{Cpu, InstructionSet};
use opt::transform::Step;
use planner::{Goal, is_one_light_loop, is_one_pass, search};

use crate::nest::Chooser;
use crate::{Analysed, Optimized, Settings};

impl Analysed {
    /// Its versions, in the order in which the program asks them.
    pub fn versions(&self) -> Vec<&Optimized> {
        let mut versions = Vec::from_iter(self.optimized.iter().chain(&self.alternative));
        versions.sort_by_key(|version| std::cmp::Reverse(version.cpu.instructions));
        versions
    }

    pub(crate) fn plan_alternative(&self, chooser: Chooser, settings: &Settings) -> Option<Optimized> {
        let (own, widest) =
            (self.optimized.as_ref().ok()?, settings.other_cpus.iter().find(|cpu| cpu.must_not_fuse())?);
        let (cpu, is_optional) = match chooser {
            Chooser::Planner if self.may_widen(own) && settings.allowance.has_room_to_widen(own.size()) => {
                (widest.clone(), true)
            }
            // The steps were tuned for AVX-512, and other processors get the planner's.
            Chooser::TuningFile(_) if own.cpu == *widest => (Cpu::dispatched(InstructionSet::Avx2), false),
            _ => return None,
        };
        let goal = Goal { cpu, ..self.goal.clone() };
        self.solver.renew();
        let found = search(&self.nest, &self.analysis, &goal, &self.solver);
        let is_wanted =
            !is_optional || self.repays_a_version(self.search().cost.cycles() - found.cost.cycles());
        self.carry_out(found.plan.filter(|_| is_wanted)?, &goal).ok()
    }

    fn repays_a_version(&self, saved_cycles: f64) -> bool {
        let (share, cycles) = WIDER_VERSION;
        saved_cycles > cycles.max(share * self.search().cost.cycles())
    }

    /// Whether twice the lanes could save enough, and would give the same results.
    fn may_widen(&self, own: &Optimized) -> bool {
        let assigns = || self.analysis.statements.values().map(|statement| &statement.assign);
        // AVX-512 has its own instruction for this, which differs on the negative values that C leaves undefined.
        let makes_unsigned = |part: &Expr| matches!(&part.kind, ExprKind::Cast(from) if from.ty.is_float() && part.ty.class == Class::Unsigned && part.ty.bytes >= 4);
        // These two need the host's vectorizer.
        let is_small = |access: &Access| self.nest.arrays[access.array].element.bytes < 4;
        let is_hosts = |part: &Expr| self.nest.capabilities.host.calls_in_lanes(part);
        // A search is called for in the test of the user's loop, which has room for one call.
        self.nest.exit.is_none()
            && own.steps.iter().any(|step| matches!(step, Step::Vectorize(..)))
            && !is_one_light_loop(&self.nest)
            && (!is_one_pass(&self.nest) || self.repays_a_version(self.search().cost.arithmetic / 2.0))
            && !assigns().any(|assign| assign.accesses().any(is_small))
            && !assigns()
                .flat_map(Assign::inputs)
                .flat_map(Expr::parts)
                .any(|part| makes_unsigned(part) || is_hosts(part))
    }
}
