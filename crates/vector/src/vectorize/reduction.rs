//! Reductions, for lanes and threads alike: each keeps partial results, which are folded in afterwards.
//!
//! ```text
//!                        part = 0
//! for i: s += a[i]  =>   for i: part += a[i]
//!                        for each lane or chunk: s += part
//! ```
//!
//! Where the order of the updates matters, a partial result also records when it last changed, or 0 for never.

use ir::{Access, Affine, Assign, BinaryOp, Condition, Expr, ExprKind, Nest, Reduction, Tie, Type};
use itertools::Itertools;
use opt::lower::{Code, Loop};

use super::Context;
use super::control::{block, repeat};
use super::frame::Frame;
use super::strip_mine::stage;
use crate::Stmt;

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
    /// The time of `whole`, unless the parts are folded in the order of their iterations.
    time_of_whole: Option<Access>,
    /// One for each cell of `whole`.
    cells: Vec<Access>,
    time: Option<Access>,
    /// For folding: whether this part replaces `whole`.
    wins: Access,
}

/// The whole vectors of a loop with reductions. Where `frame` has several, single ones take over from those.
pub fn in_lanes(cx: &mut Context, node: &Loop, last: &Affine, frame: &Frame) -> Stmt {
    let lanes = frame.lanes.expect("the loop is in lanes");
    let (single, scalar) = (frame.with(lanes.single()), frame.with(None));
    let (mut out, mut end, origin) = (Vec::new(), last.clone(), cx.counter("origin"));
    let clock = Type::signed((cx.cpu.vector_bytes / lanes.width).clamp(4, 8) as u8);
    if node.reductions.iter().any(|reduction| reduction.tie.is_some()) {
        out.push(Stmt::Let(origin, node.counter.into()));
        end = cx.bind("end", Affine::least([end, Affine::from(origin) + LONGEST_TIMED]), &mut out).into();
    }
    let wholes =
        node.reductions.iter().map(|whole| (whole.clone(), whole.tie.map(|_| cx.temporary("time", clock))));
    let wholes = wholes.collect_vec();
    for time in wholes.iter().flat_map(|(_, time)| time) {
        out.extend(cx.declare_all([time.array], &scalar));
        out.extend(block(cx, &Code::of([Assign::new(time.clone(), Expr::integer(0, clock))]), &scalar));
    }
    let partials =
        Partials::new(cx, wholes, Expr::new(ExprKind::Index(Affine::from(node.counter) - origin + 1), clock));
    out.extend(partials.begin(cx, &single));
    if lanes.vectors > 1 {
        let wholes = partials.parts.iter().map(|part| (part.as_whole(), part.time.clone())).collect();
        let more = Partials::new(cx, wholes, partials.now.clone());
        let mut inner = more.begin(cx, frame);
        inner.push(stage(cx, &more.redirected(&partials.renamed(node)), &end, frame));
        // One vector after the other, since each must see what the one before has left.
        for vector in 0..lanes.vectors as i64 {
            let mut turn = single.clone();
            turn.replica.vector = vector.into();
            inner.extend(block(cx, &more.fold(cx.nest()), &turn));
        }
        out.push(if_a_block_fits(&end, frame, inner));
    }
    out.push(stage(cx, &partials.redirected(node), &end, &single));
    let (lane, mut turn) = (cx.counter("lane"), scalar);
    turn.replica.lane = lane.into();
    out.push(repeat(lane, lanes.width, block(cx, &partials.fold(cx.nest()), &turn)));
    if_a_block_fits(last, &single, out)
}

pub fn if_a_block_fits(last: &Affine, frame: &Frame, body: Vec<Stmt>) -> Stmt {
    let lanes = frame.lanes.expect("the loop is in lanes");
    Stmt::when(Condition::at_most(Affine::from(lanes.counter) + lanes.reach(), last), body)
}

impl Partials {
    /// Given the reductions to fold into, each with its time.
    fn new(cx: &mut Context, wholes: Vec<(Reduction, Option<Access>)>, now: Expr) -> Self {
        let part = |(whole, time_of_whole): (Reduction, Option<Access>)| {
            let twin = |cell| cx.temporary(&format!("{}_part", cx.array(cell).name), cx.array(cell).element);
            let cells = whole.cells.iter().map(twin).collect();
            let time = (time_of_whole.is_some() || whole.tie == Some(Tie::Last))
                .then(|| cx.temporary("time", now.ty));
            Part { whole, time_of_whole, cells, time, wins: cx.temporary("wins", Type::INT) }
        };
        Self { parts: wholes.into_iter().map(part).collect(), now }
    }

    /// For stretches of a loop that are folded in their order.
    pub fn in_order(cx: &mut Context, reductions: &[Reduction]) -> Self {
        Self::new(
            cx,
            reductions.iter().map(|whole| (whole.clone(), None)).collect(),
            Expr::integer(1, Type::INT),
        )
    }

    /// Makes each cell an element of an array of `count`.
    pub fn spread(mut self, cx: &mut Context, count: i64, index: &Affine) -> Self {
        for cell in self.parts.iter_mut().flat_map(|part| part.cells.iter_mut().chain(&mut part.time)) {
            cx.extents.insert(cell.array, vec![count.into()]);
            cell.subscripts.push(Expr::index(index));
        }
        self
    }

    pub fn cells(&self) -> impl Iterator<Item = &Access> {
        self.parts.iter().flat_map(Part::all_cells)
    }

    /// Declares them, with values that folding them back would not notice.
    pub fn begin(&self, cx: &mut Context, frame: &Frame) -> Vec<Stmt> {
        let starts = self
            .parts
            .iter()
            .flat_map(|part| part.whole.start(&part.all_cells().cloned().collect_vec(), cx.nest()));
        let starts = Code::of(starts);
        [cx.declare_all(self.cells().map(|cell| cell.array), frame), block(cx, &starts, frame)].concat()
    }

    /// Folds them into the reductions' own cells.
    pub fn fold(&self, nest: &Nest) -> Vec<Code> {
        self.parts.iter().flat_map(|part| part.fold(nest)).collect()
    }

    /// The loop, accumulating into them.
    pub fn redirected(&self, node: &Loop) -> Loop {
        let mut node = self.renamed(node);
        for part in &self.parts {
            part.time.iter().for_each(|time| part.record_times(time, &self.now, &mut node));
        }
        node
    }

    fn renamed(&self, node: &Loop) -> Loop {
        let mut node = node.clone();
        for (whole, partial) in self.parts.iter().flat_map(|part| part.whole.cells.iter().zip(&part.cells)) {
            node.rewrite_accesses(&mut |access| access.redirect(whole, partial));
        }
        node
    }
}

impl Part {
    fn all_cells(&self) -> impl Iterator<Item = &Access> {
        self.cells.iter().chain(&self.time)
    }

    fn as_whole(&self) -> Reduction {
        Reduction::new(self.cells.clone(), self.whole.how, self.whole.tie)
    }

    /// Adds a record of the time to each update of the accumulator.
    fn record_times(&self, time: &Access, now: &Expr, node: &mut Loop) {
        let shared = node.reductions.iter_mut().filter(|reduction| reduction.cells[0] == self.cells[0]);
        shared.for_each(|reduction| reduction.cells.push(time.clone()));
        self.record_times_in(time, now, &mut node.body);
    }

    fn record_times_in(&self, time: &Access, now: &Expr, body: &mut Vec<Code>) {
        for mut code in std::mem::take(body) {
            match &mut code {
                Code::Loop(inner) => self.record_times(time, now, inner),
                Code::Assign(Assign { guard, target, value, .. }, stamp) if *target == self.cells[0] => {
                    let value = value.uncast();
                    let is_choice =
                        matches!(value.kind, ExprKind::Select(_)) && value.loads().contains(target);
                    let tests = guard.iter().chain(is_choice.then(|| &value.operands()[0])).cloned();
                    let record = Assign {
                        guard: Expr::joined(BinaryOp::And, tests),
                        ..Assign::new(time.clone(), now.clone())
                    };
                    body.push(Code::Assign(record, stamp.clone()));
                }
                other => {
                    other.body_mut().into_iter().for_each(|inner| self.record_times_in(time, now, inner))
                }
            }
            body.push(code);
        }
    }

    fn fold(&self, nest: &Nest) -> Vec<Code> {
        let Self { whole, time_of_whole, cells, time, wins } = self;
        if whole.tie.is_none() {
            return Code::of([whole.fold(&cells[0], nest)]);
        }
        let other = time_of_whole.clone().map_or(Expr::integer(0, Type::INT), |time| nest.load(time));
        let test = whole.prefers(&cells[0], time.clone().map(|time| [nest.load(time), other]), nest);
        let copies =
            whole.cells.iter().zip(cells).chain(time_of_whole.iter().zip(time)).map(|(to, from)| Assign {
                guard: Some(nest.load(wins.clone())),
                ..Assign::new(to.clone(), nest.load(from.clone()))
            });
        let body = Code::of([Assign::new(wins.clone(), whole.if_reached(test))].into_iter().chain(copies));
        vec![Code::Scope { locals: vec![wins.array], body }]
    }
}
