//! Partial accumulators, for a reduction that lanes or threads share.
//!
//! Where the order of the updates matters, a partial accumulator also records when it last changed, or 0 for never.

use ir::{Access, Affine, Assign, BinaryOp, Condition, Expr, ExprKind, Reduction, Tie, Type};
use itertools::Itertools;
use opt::lower::{Buffer, Code, Loop};

use super::emitter::Emitter;
use super::frame::{Frame, Lanes, Replica};
use crate::c::Stmt;

/// Times in 32-bit lanes cover this stretch of a loop. The scalar remainder takes the rest.
const LONGEST_TIMED: i64 = i32::MAX as i64 - 1;

/// A second set of the cells of some reductions.
pub struct Partials {
    parts: Vec<Part>,
    /// The time of the current iteration.
    now: Expr,
}

struct Part {
    whole: Reduction,
    /// One for each cell of `whole`.
    cells: Vec<Access>,
    time: Option<Access>,
    /// The time of `whole`, unless the parts are folded in the order of their iterations.
    time_of_whole: Option<Access>,
    /// For folding: whether this part replaces `whole`.
    wins: Access,
}

impl Emitter<'_> {
    /// For one stretch of a loop: scalars, or with `(count, index)` one element of arrays of that many.
    pub fn partials(&mut self, reductions: &[Reduction], spread: Option<(i64, &Affine)>) -> Partials {
        let mut part = |whole: &Reduction| Part {
            whole: whole.clone(),
            cells: whole.cells.iter().map(|cell| self.twin(cell, spread)).collect(),
            time: (whole.tie == Some(Tie::Last)).then(|| self.temporary("time", Type::INT, spread)),
            time_of_whole: None,
            wins: self.temporary("wins", Type::INT, None),
        };
        Partials { parts: reductions.iter().map(&mut part).collect(), now: Expr::integer(1, Type::INT) }
    }

    fn twin(&mut self, cell: &Access, spread: Option<(i64, &Affine)>) -> Access {
        let array = &self.nest.arrays[cell.array];
        self.temporary(&format!("{}_part", array.name), array.element, spread)
    }

    pub fn temporary(&mut self, name: &str, element: Type, spread: Option<(i64, &Affine)>) -> Access {
        let array = self.nest.add_private(name, element, vec![]);
        let extents = spread.iter().map(|it| it.0.into()).collect();
        self.buffers.insert(array, Buffer { extents, on_heap: false });
        Access {
            array,
            subscripts: spread.iter().map(|it| Expr::index(it.1)).collect(),
            at: Default::default(),
        }
    }

    /// For lanes, given the reductions to fold into and their times.
    fn lane_partials(&mut self, wholes: Vec<(Reduction, Option<Access>)>, now: Expr) -> Partials {
        let part = |(whole, time_of_whole): (Reduction, Option<Access>)| Part {
            cells: whole.cells.iter().map(|cell| self.twin(cell, None)).collect(),
            time: time_of_whole.as_ref().map(|_| self.temporary("time", now.ty, None)),
            wins: self.temporary("wins", Type::INT, None),
            whole,
            time_of_whole,
        };
        Partials { parts: wholes.into_iter().map(part).collect(), now }
    }

    /// The whole vectors of a loop with reductions. The last of `stages` has one vector, and takes over from the first.
    pub fn reducing_stages(&mut self, it: &Loop, last: &Affine, stages: &[Frame]) -> Stmt {
        let single = &stages[stages.len() - 1];
        let lanes = single.lanes.expect("the loop is in lanes");
        let (mut out, mut end, origin) = (Vec::new(), last.clone(), self.nest.add_counter("origin"));
        let clock = Type::signed((self.settings.cpu.vector_bytes / lanes.width).clamp(4, 8) as u8);
        let now = Expr::new(ExprKind::Index(Affine::from(it.counter) - origin + 1), clock);
        if it.reductions.iter().any(|it| it.tie.is_some()) {
            out.push(Stmt::define("const long", self.var_name(origin), self.affine(&it.counter.into())));
            end = self.settle("end", Affine::least([end, Affine::from(origin) + LONGEST_TIMED]), &mut out);
        }
        let mut wholes = Vec::new();
        for whole in &it.reductions {
            let time = whole.tie.map(|_| self.temporary("time", clock, None));
            if let Some(time) = &time {
                let scalar = Frame { lanes: None, ..single.clone() };
                out.push(self.declare(time.array, &scalar));
                out.extend(self.block(&codes([Assign::new(time.clone(), Expr::integer(0, clock))]), &scalar));
            }
            wholes.push((whole.clone(), time));
        }
        let partials = self.lane_partials(wholes, now);
        out.extend(self.begin(&partials, single));
        if let [several, _] = stages {
            let wholes = partials.parts.iter().map(|part| (part.as_whole(), part.time.clone())).collect();
            let more = self.lane_partials(wholes, partials.now.clone());
            let mut inner = self.begin(&more, several);
            let mut it = it.clone();
            it.body.iter_mut().for_each(|code| partials.rename(code));
            inner.push(self.stage(&more.redirected(&it), &end, several));
            inner.extend(self.fold_vectors(&more, several));
            out.push(self.if_a_block_fits(&end, several, inner));
        }
        out.push(self.stage(&partials.redirected(it), &end, single));
        out.extend(self.fold_lanes(&partials, lanes, single));
        self.if_a_block_fits(last, single, out)
    }

    pub fn if_a_block_fits(&mut self, last: &Affine, frame: &Frame, body: Vec<Stmt>) -> Stmt {
        let Lanes { counter, step, width, vectors, .. } = frame.lanes.expect("the loop is in lanes");
        let fits = Condition::at_most(Affine::from(counter) + (width * vectors - 1) as i64 * step, last);
        Stmt::when(self.condition(&fits), body)
    }

    fn begin(&mut self, partials: &Partials, frame: &Frame) -> Vec<Stmt> {
        let declarations = partials.cells().map(|cell| self.declare(cell.array, frame)).collect_vec();
        [declarations, self.block(&partials.start(self), frame)].concat()
    }

    /// One vector after the other, since each must see what the one before has left.
    fn fold_vectors(&mut self, partials: &Partials, frame: &Frame) -> Vec<Stmt> {
        let (fold, lanes) = (partials.fold(self), frame.lanes.expect("the loop is in lanes"));
        let turn = |vector: usize| Frame {
            lanes: Some(Lanes { vectors: 1, ..lanes }),
            replica: Replica { vector: (vector as i64).into(), ..frame.replica.clone() },
            ..frame.clone()
        };
        (0..lanes.vectors).flat_map(|vector| self.block(&fold, &turn(vector))).collect()
    }

    fn fold_lanes(&mut self, partials: &Partials, lanes: Lanes, frame: &Frame) -> Vec<Stmt> {
        let lane = self.nest.add_counter("lane");
        let turn = Frame {
            lanes: None,
            replica: Replica { lane: lane.into(), ..frame.replica.clone() },
            ..frame.clone()
        };
        self.var_name(lane);
        let body = self.block(&partials.fold(self), &turn);
        vec![self.header(lane, Some(&0.into()), &(lanes.width as i64 - 1).into(), 1, body)]
    }
}

impl Part {
    fn as_whole(&self) -> Reduction {
        Reduction::new(self.cells.clone(), self.whole.how, self.whole.tie)
    }

    /// Adds a record of the time to each update of the accumulator.
    fn record_times(&self, time: &Access, now: &Expr, code: &mut Code) {
        if let Code::Loop(it) = code {
            let shared = it.reductions.iter_mut().filter(|it| it.cells[0] == self.cells[0]);
            shared.for_each(|reduction| reduction.cells.push(time.clone()));
        }
        let Some(body) = code.body_mut() else { return };
        for mut code in std::mem::take(body) {
            self.record_times(time, now, &mut code);
            if let Code::Assign(update, stamp) = &code
                && update.target == self.cells[0]
            {
                let choice = Some(&update.value).filter(|it| {
                    matches!(it.kind, ExprKind::Select(_)) && it.loads().contains(&update.target)
                });
                let tests = update.guard.iter().chain(choice.map(|it| &it.operands()[0])).cloned();
                let guard = Expr::joined(BinaryOp::And, tests);
                body.push(Code::Assign(
                    Assign { guard, ..Assign::new(time.clone(), now.clone()) },
                    stamp.clone(),
                ));
            }
            body.push(code);
        }
    }

    fn fold(&self, emitter: &Emitter) -> Vec<Code> {
        let (Self { whole, cells, time, time_of_whole, wins }, nest) = (self, &emitter.nest);
        if whole.tie.is_none() {
            return codes([whole.fold(&cells[0], nest)]);
        }
        let other = time_of_whole.clone().map_or(Expr::integer(0, Type::INT), |time| nest.load(time));
        let test = whole.prefers(&cells[0], time.clone().map(|time| [nest.load(time), other]), nest);
        let copies =
            whole.cells.iter().zip(cells).chain(time_of_whole.iter().zip(time)).map(|(to, from)| Assign {
                guard: Some(nest.load(wins.clone())),
                ..Assign::new(to.clone(), nest.load(from.clone()))
            });
        let body = codes([Assign::new(wins.clone(), whole.if_reached(test))].into_iter().chain(copies));
        vec![Code::Scope { locals: vec![wins.array], body }]
    }
}

impl Partials {
    pub fn cells(&self) -> impl Iterator<Item = &Access> {
        self.parts.iter().flat_map(|part| part.cells.iter().chain(&part.time))
    }

    pub fn start(&self, emitter: &Emitter) -> Vec<Code> {
        let start = |part: &Part| {
            let cells = part.cells.iter().chain(&part.time).cloned().collect_vec();
            part.whole.start(&cells, &emitter.nest)
        };
        codes(self.parts.iter().flat_map(start))
    }

    /// Folds them into the reductions' own cells.
    pub fn fold(&self, emitter: &Emitter) -> Vec<Code> {
        self.parts.iter().flat_map(|part| part.fold(emitter)).collect()
    }

    pub fn copy_to(&self, other: &Self, emitter: &Emitter) -> Vec<Code> {
        codes(
            other
                .cells()
                .zip(self.cells())
                .map(|(to, from)| Assign::new(to.clone(), emitter.nest.load(from.clone()))),
        )
    }

    /// Makes a loop accumulate into them.
    pub fn redirect(&self, code: &mut Code) {
        self.rename(code);
        for part in &self.parts {
            part.time.iter().for_each(|time| part.record_times(time, &self.now, code));
        }
    }

    fn redirected(&self, it: &Loop) -> Loop {
        let mut code = Code::Loop(it.clone());
        self.redirect(&mut code);
        let Code::Loop(it) = code else { unreachable!("it stays a loop") };
        it
    }

    fn rename(&self, code: &mut Code) {
        let pairs = self.parts.iter().flat_map(|part| part.whole.cells.iter().zip(&part.cells));
        code.rewrite_accesses(&mut |access| {
            if let Some((_, partial)) = pairs.clone().find(|(original, _)| **original == *access) {
                *access = partial.clone();
            }
        });
    }
}

fn codes(assigns: impl IntoIterator<Item = Assign>) -> Vec<Code> {
    assigns.into_iter().map(|assign| Code::Assign(assign, vec![])).collect()
}
