//! Lanes across iterations that have control flow of their own, as in ISPC: which loops get them, and in what form.
//!
//! A loop's vector form runs for as long as whole vectors of iterations remain, and the loop itself runs the rest.

mod independence;
mod price;
mod rewrite;
mod shapes;

use std::collections::{BTreeMap, BTreeSet};

use ir::{Access, ArrayId, Errno, Expr, Loop, Nest, Node, VarId, walk};
use itertools::Itertools;
use machine::Cpu;
use machine::costs::coarse::{LEAST_SPEEDUP_IN_LANES, MOST_STATEMENTS_IN_LANES};

use crate::estimate::Timer;
use crate::liveness::{Live, Liveness};
pub use independence::independent_loops;
use shapes::Shapes;

/// The vector form of a loop.
pub struct Lanes {
    /// The counter of that loop, which names it.
    pub of: VarId,
    /// Zero in the first lane, and one more in each of the next.
    pub lane: VarId,
    pub width: usize,
    pub vectors: usize,
    /// Whether a whole step remains.
    pub test: Expr,
    /// Whether that also asks for some steps to be one.
    pub has_assumptions: bool,
    pub body: Vec<Node>,
    /// Takes the induction variables past the other lanes.
    pub advance: Vec<Node>,
    /// The variables and arrays that each lane has its own of, with the extents of those.
    pub varying: BTreeMap<ArrayId, Vec<ir::Affine>>,
    /// Those that an idle lane must keep.
    pub blended: BTreeSet<ArrayId>,
    /// Sums of integers, each with the variable that has the lanes' parts of it.
    pub sums: Vec<(Access, Access)>,
}

/// What the last iteration of the outermost loop leaves. If there is any, that iteration is scalar.
pub struct Outer {
    pub scratch: Vec<ArrayId>,
    pub results: Vec<ArrayId>,
}

pub struct Chooser<'a> {
    pub nest: &'a mut Nest,
    pub cpu: &'a Cpu,
    /// The loops whose iterations divide the program's arrays among themselves.
    pub independent: BTreeSet<VarId>,
    /// The arrays that only scalar code may use.
    pub excluded: &'a [ArrayId],
    pub outer: Outer,
    /// Whether lanes need not pay.
    pub eager: bool,
}

impl Chooser<'_> {
    /// Tells the timer of all loops that will run in lanes, and gives those that the host would not see to.
    pub fn choose(&mut self, outer: &Node, live: Live, timer: &mut Timer, is_ours: bool) -> Vec<Lanes> {
        let whole = std::slice::from_ref(outer);
        let (liveness, mut chosen) = (Liveness::new(whole, live), Vec::<Lanes>::new());
        for node in walk(whole).collect_vec().into_iter().rev() {
            let Some(header) = node.as_loop().filter(|header| self.may_try(header)) else { continue };
            let outer = std::ptr::eq(node, outer).then_some(&self.outer);
            let Some(shapes) = Shapes::find(node, &liveness, outer, self.nest) else { continue };
            let held_back = outer.is_some_and(|outer| !outer.scratch.is_empty() || !outer.results.is_empty());
            let Some(lanes) = shapes.rewrite(header, held_back, self.cpu, self.nest) else { continue };
            let speedup = price::speedup(header, &lanes, timer, self.cpu, self.nest);
            if price::suits_host(&lanes, self.nest) {
                timer.speedups.insert(header.counter, speedup.max(1.0));
            } else if is_ours
                && !self.has_hosts_lanes(header)
                && (speedup >= LEAST_SPEEDUP_IN_LANES || self.eager)
            {
                timer.speedups.insert(header.counter, speedup);
                let inner = walk(&header.body).filter_map(Node::as_loop).map(|own| own.counter).collect_vec();
                chosen.retain(|own| !inner.contains(&own.of));
                chosen.push(lanes);
            }
        }
        chosen
    }

    /// Whether the host's flags may let it vectorize something in the loop that we cannot.
    fn has_hosts_lanes(&self, header: &Loop) -> bool {
        let (host, mut parts) =
            (self.nest.capabilities.host, walk(&header.body).flat_map(Node::inputs).flat_map(Expr::parts));
        let is_plain =
            |inner: &Loop| inner.assignments().is_some() && crate::counters::remaining(inner).is_some();
        host.reassociates && walk(&header.body).filter_map(Node::as_loop).any(is_plain)
            || parts.any(|part| host.calls_in_lanes(part))
    }

    fn may_try(&self, header: &Loop) -> bool {
        let assigns = || walk(&header.body).filter_map(Node::as_assign);
        let tests = walk(&header.body).flat_map(Node::inputs).flat_map(Expr::parts);
        let errno = tests.fold(Errno::Never, |all, part| all.or(crate::errno(part)));
        self.independent.contains(&header.counter)
            && assigns().count() <= MOST_STATEMENTS_IN_LANES
            && !ir::jumps_out(&header.body)
            && (errno != Errno::Either || self.nest.semantics.ignores_errno)
            && walk(&header.body).all(|node| {
                !crate::is_exit(node) && node.accesses().all(|own| !self.excluded.contains(&own.array))
            })
    }
}
