//! The run-time guard: what must hold for the fast version to run, and the trace of which one did.

use std::collections::BTreeSet;

use ir::{self, Addressing, Affine, BinaryOp, Condition, ExprKind, VarId, VarKind, Work};
use itertools::Itertools;
use opt::lower::{Code, Loop};
use opt::normalize::{Footprint, Region, Requirements};
use opt::polyhedra::Range;

use super::emitter::Emitter;
use super::frame::Frame;
use super::handover::Handover;
use super::offload::Device;
use super::running::has_running_sum;
use super::scratch::Allocation;
use crate::c::{Expr, Stmt, Variable};

/// Below this many operations, the guard and the calls would cost more than vectors gain.
const LEAST_WORK: i64 = 400;
/// The same where the loop as it was written may run in vectors too.
const LEAST_WORK_AGAINST_VECTORS: i64 = 1500;
/// A search has run for a while when it is called for, and each of its iterations has a branch.
const LEAST_WORK_IN_SEARCH: i64 = 300;
/// A nest's code is several times the original's, and its first run fetches all of that.
const LEAST_WORK_IN_NEST: i64 = 30_000;
/// Fresh memory costs a page fault for each 4 KiB.
const LEAST_WORK_WITH_HEAP: i64 = 200_000;
/// A problem that fits in one tile only pays for the tiles' bounds.
const LEAST_WORK_IN_PIPELINE: i64 = 1_000_000;
/// Buffers take a device some tenths of a millisecond to allocate and free.
const LEAST_WORK_ON_DEVICE: i64 = 4_000_000;
/// The operations that the nest must have for each element, or each row, that the guard looks at.
const WORK_PER_INDEX: i64 = 5;
const WORK_PER_DISTINCT_INDEX: i64 = 20;
const WORK_PER_ROW: i64 = 200;
/// Rows with fewer operations than this are mostly one vector under a mask, and slower than scalar code.
const LEAST_RUN: i64 = 64;

/// One function's part of the guard.
pub struct Guard<'e, 'a> {
    pub emitter: &'e mut Emitter<'a>,
    pub requirements: &'e Requirements,
    /// The nest's file and line.
    pub place: &'e Expr,
    /// The sizes that have been computed and found to be in range.
    pub known: BTreeSet<VarId>,
    pub out: Vec<Stmt>,
}

impl Guard<'_, '_> {
    /// The tests that keep all further arithmetic on sizes from overflowing, and that of the work.
    pub fn check_sizes(&mut self) {
        let program = self.emitter.program;
        if self.requirements.has_optional_inputs {
            let is_checked = self.emitter.helper("is_under_memcheck", []);
            self.decline(is_checked, "valgrind would report a test of a value that may be unset");
        }
        self.establish(program.nest.vars.ids().filter(|&var| !program.nest.needs_data(var)).collect());
        if program.ignores_size {
            return;
        }
        let mut least = Expr::number(least_work(self.emitter));
        let scans = program.nest.vars.values().filter_map(|var| {
            if let VarKind::Extreme { scan, .. } = &var.kind { Some(&**scan) } else { None }
        });
        let scans = scans.dedup_by(|a, b| a.is_same(b)).map(|scan| (scan, WORK_PER_INDEX));
        for (scan, price) in
            scans.chain(self.requirements.distinct.iter().map(|it| (&it.scan, WORK_PER_DISTINCT_INDEX)))
        {
            least = least.binary(
                BinaryOp::Add,
                self.emitter.estimate(price, &Work::trips(&scan.loops, &program.nest)),
            );
        }
        for region in self.regions() {
            if let Region::Elements { footprint: Footprint::Rows(levels), .. } = region
                && let Some(level) =
                    levels.first().filter(|it| it.range.vars().iter().all(|var| self.known.contains(var)))
            {
                least = least.binary(
                    BinaryOp::Add,
                    self.emitter.estimate(WORK_PER_ROW, &[level.range.last.clone() - &level.range.first]),
                );
            }
        }
        let mut small = self.emitter.work(&program.work).binary(BinaryOp::Less, least);
        if let Some(run) =
            program.run.as_ref().filter(|run| run.0.keys().any(|it| !program.work.0.contains_key(it)))
        {
            let is_short = self.emitter.work(run).binary(BinaryOp::Less, Expr::number(LEAST_RUN));
            small = small.binary(BinaryOp::Or, is_short);
        }
        let small =
            small.binary(BinaryOp::And, Expr::Word(self.emitter.support.name("forced")).prefixed("!"));
        // In line, since a small problem may come very often.
        let leave = self.leave("log", "the problem is too small to gain");
        self.out.push(Stmt::when(small, leave));
    }

    /// Computes those of `vars` that the guard has yet to, each after what it needs.
    fn establish(&mut self, vars: BTreeSet<VarId>) {
        let nest = &self.emitter.program.nest;
        for var in vars {
            if nest.is_counter(var) || self.known.contains(&var) {
                continue;
            }
            self.establish(nest.needs(var));
            let mut defined = self.emitter.find_extremes(var, &mut self.out);
            if let VarKind::Derived(value) = &nest.vars[var].kind {
                let value = self.size(value);
                self.out.push(Stmt::define("const long", self.emitter.var_name(var), value));
            }
            defined.push(var);
            for var in defined.into_iter().unique() {
                self.known.insert(var);
                if let Some((_, range)) = self.requirements.wide_sizes.iter().find(|(size, _)| *size == var) {
                    let outside = self.outside(var, range);
                    self.decline(outside, &format!("{} is out of range", nest.vars[var].name));
                }
            }
        }
    }

    /// Compares the size with bare limits, since adding anything to it could overflow.
    fn outside(&mut self, size: VarId, range: &Condition) -> Expr {
        let value = self.emitter.affine(&size.into());
        let beyond = |slack: &Affine| match slack.slope(size) {
            Some(1) => value.clone().binary(BinaryOp::Less, Expr::number(-slack.constant())),
            _ => value.clone().binary(BinaryOp::Greater, Expr::number(slack.constant())),
        };
        Expr::join(BinaryOp::Or, range.values().into_iter().map(beyond))
    }

    fn size(&mut self, value: &ir::Expr) -> Expr {
        let ExprKind::Binary(BinaryOp::Multiply, sides) = &value.kind else {
            return self.emitter.scalar(value, &Frame::default());
        };
        let factors = sides.each_ref().map(|side| self.emitter.scalar(side, &Frame::default()));
        self.emitter.helper("times", factors)
    }

    /// All else that must hold. What reads the user's data comes last, and only when it is needed.
    pub fn check_memory(&mut self, handovers: &mut Vec<Handover>) {
        let (requirements, nest) = (self.requirements, &self.emitter.program.nest);
        let computes_floats =
            Code::assignments(&self.emitter.program.body).flat_map(ir::Assign::types).any(ir::Type::is_float);
        // Which operation traps first, and on which thread, is then part of the program's behaviour.
        if computes_floats && self.emitter.device.is_none() {
            let traps = self.emitter.helper("traps", [self.emitter.helper("get_modes", [])]);
            self.decline(traps, "floating-point exceptions are trapped");
        }
        for (condition, description) in &requirements.conditions {
            self.establish(condition.vars());
            let fails = self.emitter.condition(&!condition.clone());
            self.decline(fails, &format!("it does not hold that {description}"));
        }
        let mut spans = Vec::new();
        let (of_tables, plain): (Vec<_>, Vec<_>) =
            requirements.disjoint.iter().partition(|(a, b)| a.is_table() || b.is_table());
        let reads_data = |region: &Region| region.vars().into_iter().any(|var| nest.needs_data(var));
        for (first, second) in plain.into_iter().sorted_by_key(|(a, b)| reads_data(a) || reads_data(b)) {
            let sides = [first, second].map(|region| self.span(region, &mut spans, handovers));
            let why = format!("{} and {} may overlap", first.name(nest), second.name(nest));
            self.decline(self.emitter.helper("overlap", sides), &why);
        }
        self.establish(nest.vars.ids().collect());
        let listed =
            of_tables.into_iter().flat_map(|(a, b)| [a, b]).unique_by(|region| region.key()).collect_vec();
        if !listed.is_empty() {
            self.check_tables(&listed, &mut spans, handovers);
        }
        for distinct in &requirements.distinct {
            let repeats = self.emitter.look_for_repeats(distinct, &mut self.out);
            self.decline(
                repeats,
                &format!(
                    "{} holds an index twice, or its range is too wide to tell",
                    nest.arrays[distinct.indices].name
                ),
            );
        }
    }

    fn regions(&self) -> Vec<Region> {
        self.requirements
            .disjoint
            .iter()
            .flat_map(|(a, b)| [a, b])
            .unique_by(|region| region.key())
            .cloned()
            .collect()
    }

    fn check_tables(
        &mut self,
        regions: &[&Region],
        spans: &mut Vec<(Region, Expr)>,
        handovers: &mut Vec<Handover>,
    ) {
        let name = self.emitter.fresh("rows");
        let list = Expr::word(&name).prefixed("&");
        let budget = self.emitter.budget();
        self.out.push(Stmt::define(
            self.emitter.support.name("list"),
            name,
            self.emitter.helper("list_begin", [budget]),
        ));
        for &region in regions {
            let listing = match region {
                Region::Elements { array, footprint: Footprint::Rows(levels), written } => {
                    self.emitter.list_rows(&list, *array, levels, *written)
                }
                _ => {
                    let span = self.span(region, spans, handovers);
                    vec![self.emitter.list_span(&list, span, false, region.is_written())]
                }
            };
            self.out.extend(listing);
        }
        let names = regions
            .iter()
            .filter(|region| region.is_table())
            .map(|region| region.name(&self.emitter.nest))
            .join(" or ");
        self.decline(
            self.emitter.helper("list_collides", [list]),
            &format!("a row of {names} may overlap something else"),
        );
    }

    /// The variable that holds a region's span. `spans` has those that were defined before.
    fn span(
        &mut self,
        region: &Region,
        spans: &mut Vec<(Region, Expr)>,
        handovers: &mut Vec<Handover>,
    ) -> Expr {
        if let Some((_, span)) = spans.iter().find(|(known, _)| known == region) {
            return span.clone();
        }
        self.establish(region.vars());
        let emitter = &mut *self.emitter;
        let parts = match region {
            Region::Elements { array, footprint, .. } => {
                let (declared, Footprint::Box(ranges)) = (&emitter.program.nest.arrays[*array], footprint)
                else {
                    unreachable!("a table has no one span")
                };
                let (inner, whole) = declared.extents.split_at(ranges.len() - 1);
                let mut base = Expr::Word(emitter.array_name(*array));
                let ends = [|it: &Range| it.first.clone(), |it: &Range| it.last.clone()];
                let [first, last] = ends.map(|end: fn(&_) -> Affine| {
                    let zeros =
                        ranges[..ranges.len() - 1].iter().take_while(|it| end(it) == 0.into()).count();
                    let outermost = emitter.affine(&end(&ranges[zeros]));
                    ranges[1..].iter().zip(inner).skip(zeros).fold(outermost, |row, (range, extent)| {
                        let parts = [row, emitter.affine(extent), emitter.affine(&end(range))];
                        emitter.helper("flat", parts)
                    })
                });
                if let Addressing::Recovered { offset } = &declared.addressing
                    && offset.as_constant() != Some(0)
                {
                    let bytes = emitter
                        .affine(&(offset.clone() * declared.element.bytes.into()))
                        .cast("unsigned long");
                    base = base.cast("unsigned long").binary(BinaryOp::Add, bytes).cast("const void *");
                }
                [base, first, last, emitter.repeated(declared.element.bytes.into(), whole)]
            }
            Region::Variable { origin, bytes, .. } => {
                let name = emitter.fresh(&format!("{origin}_address"));
                handovers.push(Handover::plain(
                    crate::inputs::place(origin).prefixed("&"),
                    Variable::new("const void *", &name),
                    None,
                ));
                [Expr::Word(name), Expr::number(0), Expr::number(0), Expr::number(*bytes)]
            }
            Region::Errno => [emitter.helper("errno", []), Expr::number(0), Expr::number(0), Expr::number(4)],
        };
        let name = emitter.fresh(&format!("{}_span", region.name(&emitter.program.nest)));
        self.out.push(Stmt::define(emitter.support.name("span"), &name, emitter.helper("rows", parts)));
        spans.push((region.clone(), Expr::word(&name)));
        Expr::Word(name)
    }

    /// Allocates the scratch memory, runs the fast version and frees it again.
    pub fn run(&mut self, fast: Expr) {
        if let Some(device) = self.emitter.device {
            return self.run_on_device(device, fast);
        }
        let mut release = None;
        if let Some(Allocation { before, found, slabs, after }) = self.emitter.allocation() {
            self.out.extend(before);
            self.decline(
                found.prefixed("!"),
                "there is no memory for scratch space, or it would take too much",
            );
            self.out.extend(slabs);
            release = Some(after);
        }
        let (declare, trace) = self.trace("log", self.place.clone(), "fast");
        self.out.extend([Stmt::Block(vec![declare, Stmt::Evaluate(trace)]), Stmt::Evaluate(fast)]);
        self.out.extend(release.into_iter().chain([Stmt::Return(Expr::number(1))]));
    }

    fn run_on_device(&mut self, device: &Device, call: Expr) {
        let failure = self.emitter.fresh("failure");
        self.out.push(Stmt::define("const char *", &failure, call));
        let leave = self.pass_on(device, Expr::word(&failure));
        self.out.push(Stmt::when(Expr::Word(failure), leave));
        for place in &device.places {
            let (declare, trace) = self.trace("log", Expr::string(place), "device");
            self.out.push(Stmt::Block(vec![declare, Stmt::Evaluate(trace)]));
        }
        self.out.push(Stmt::Return(Expr::number(1)));
    }

    fn decline(&mut self, when: Expr, why: &str) {
        let leave = self.leave("decline", why);
        self.out.push(Stmt::when(when, leave));
    }

    /// Returns 0, after the trace through `helper`.
    fn leave(&mut self, helper: &str, why: &str) -> Vec<Stmt> {
        if let Some(device) = self.emitter.device {
            return self.pass_on(device, Expr::string(why));
        }
        let (declare, trace) = self.trace(helper, self.place.clone(), &format!("original: {why}"));
        vec![declare, Stmt::Return(trace)]
    }

    /// The same from the device's guard. The version that runs instead gives the reason in its trace.
    fn pass_on(&mut self, device: &Device, why: Expr) -> Vec<Stmt> {
        let note = self.emitter.helper("pass_on", [why]);
        if device.has_fallback {
            return vec![Stmt::Return(note)];
        }
        let (declare, trace) = self.trace("log", self.place.clone(), "original");
        vec![declare, Stmt::Evaluate(note), Stmt::Return(trace)]
    }

    /// The flag that an outcome has been logged, and the call that logs it and gives 0.
    fn trace(&mut self, helper: &str, place: Expr, outcome: &str) -> (Stmt, Expr) {
        let said = self.emitter.scoped(|emitter| emitter.fresh("said"));
        let call =
            self.emitter.helper(helper, [Expr::word(&said).prefixed("&"), place, Expr::string(outcome)]);
        (Stmt::Declare(Variable::new("static char", said), None), call)
    }
}

fn least_work(emitter: &Emitter) -> i64 {
    let program = emitter.program;
    let is_simple = |it: &Loop| {
        let keeps_order =
            it.reductions.iter().any(|it| it.tie.is_some()) || it.marks.skimmed || has_running_sum(it);
        emitter.is_plain(it) && !keeps_order
    };
    // Even at -O2, gcc vectorizes a loop whose length it knows.
    let host_tries = program.nest.capabilities.host_vectorizes || program.work.as_constant().is_some();
    if emitter.device.is_some() {
        LEAST_WORK_ON_DEVICE
    } else if program.nest.exit.is_some() {
        LEAST_WORK_IN_SEARCH
    } else if Code::loops(&program.body).any(|it| it.marks.pipelined) {
        LEAST_WORK_IN_PIPELINE
    } else if program.buffers.values().any(|buffer| buffer.on_heap) {
        LEAST_WORK_WITH_HEAP
    } else if Code::loops(&program.body).any(|it| !it.is_innermost()) {
        LEAST_WORK_IN_NEST
    } else if host_tries && Code::loops(&program.body).all(is_simple) {
        LEAST_WORK_AGAINST_VECTORS
    } else {
        LEAST_WORK
    }
}
