//! Scans: each vector adds up its own lanes, and then adds what was carried in.
//!
//! ```text
//!                              sums = prefix_sums(a[i])
//! b[i] = b[i - 1] + a[i]  =>   b[i] = carried + sums
//!                              carried = carried + last_lane(sums)
//! ```
//!
//! Likewise a scalar that keeps its value until an iteration replaces it, as in `if (valid[i]) last = a[i]; b[i] = last`.

use ir::{Access, Accumulation, Affine, Assign, BinaryOp, Errno, Expr, MathFunction, Type};
use itertools::Itertools;
use opt::lower::{Code, Loop};

use super::frame::Frame;
use super::widen::Widener;
use super::{Context, reduction, strip_mine};
use crate::{Obstacle, Op, Stmt};

/// With fewer lanes, the shuffles cost more than the chain of additions.
const LEAST_LANES: usize = 4;

/// The operations across lanes, which stand in the rewritten tree as calls of these names.
static ACROSS: [(&str, Op); 4] = [
    ("prefix_sums", Op::PrefixSums),
    ("last_lane", Op::LastLane),
    ("latest", Op::Latest),
    ("shifted_in", Op::ShiftedIn),
];

pub fn operation(function: MathFunction) -> Option<Op> {
    ACROSS.iter().find(|(name, _)| *name == function.name).map(|(_, op)| op.clone())
}

fn across(op: Op, arguments: Vec<Expr>) -> Expr {
    let (name, _) = ACROSS.iter().find(|(_, own)| *own == op).expect("it works across lanes");
    let ty = arguments[0].ty;
    Expr::call(MathFunction { name, errno: Errno::Never }, arguments, ty)
}

/// What an assignment adds to or replaces, if it left that in the iteration before and more than the end result is used.
pub fn previous(assign: &Assign, node: &Loop) -> Option<Access> {
    let previous = assign.target.moved(node.counter, -node.range.step);
    let reductions = || node.reductions.iter().filter(|reduction| reduction.cells.contains(&previous));
    let is_watched = Code::assignments(&node.body)
        .any(|other| other.loads().contains(&previous) && other.target != previous);
    let is_folded = reductions().next().is_some() && !is_watched;
    let is_running = !Code::locals(&node.body).contains(&previous.array) && !is_folded && node.is_innermost();
    let is_held = assign.replaces()
        && is_watched
        && reductions().all(|reduction| reduction.how == Accumulation::Latest);
    (is_running && previous.indices().is_some() && (is_held || assign.increment(&previous).is_some()))
        .then_some(previous)
}

pub fn has_scan(node: &Loop) -> bool {
    Code::assignments(&node.body).any(|assign| previous(assign, node).is_some())
}

/// A loop's body as it is rewritten, and what must happen around the loop.
#[derive(Default)]
struct Rewriter {
    body: Vec<Assign>,
    temporaries: Vec<Access>,
    starts: Vec<Assign>,
    ends: Vec<Assign>,
    /// Each scalar so far, with the temporary that has its new value in each lane.
    renamed: Vec<(Access, Access)>,
}

/// The whole vectors of the loop. `frame` has one vector.
pub fn lower(cx: &mut Context, node: &Loop, last: &Affine, frame: &Frame) -> Result<Vec<Stmt>, Obstacle> {
    if frame.copies().width < Some(LEAST_LANES) {
        return Err(Obstacle::FewLanes);
    }
    let (locals, body) = match &node.body[..] {
        [Code::Scope { locals, body }] => (locals.clone(), &body[..]),
        body => (vec![], body),
    };
    let rewritten = rewrite(cx, node, body).filter(|_| frame.rows.is_none());
    let Rewriter { body, temporaries, starts, ends, .. } = rewritten.ok_or(Obstacle::IrregularScan)?;
    let mut node = Loop { body: vec![Code::Scope { locals, body: Code::of(body) }], ..node.clone() };
    node.reductions.retain(|reduction| ends.iter().all(|end| end.target != reduction.cells[0]));

    let mut out = cx.declare_all(temporaries.iter().map(|cell| cell.array), frame);
    let scalar = frame.with(None);
    for Assign { target, value, .. } in &starts {
        let (variable, start) = (cx.stored(target, frame), cx.scalar(value, &scalar));
        out.push(Stmt::Assign(variable, Widener::new(cx, frame).splat(start)));
    }
    out.extend(strip_mine::stages(cx, &node, last, frame));
    out.extend(ends.iter().flat_map(|end| cx.scalar_assign(end, &[], &scalar)));
    Ok(vec![reduction::if_a_block_fits(last, frame, out)])
}

fn rewrite(cx: &mut Context, node: &Loop, body: &[Code]) -> Option<Rewriter> {
    let mut rewriter = Rewriter::default();
    for code in body {
        let Code::Assign(mut assign, _) = code.clone() else { return None };
        rewriter.renamed.iter().for_each(|(scalar, now)| assign.redirect(scalar, now));
        match previous(&assign, node) {
            None => rewriter.body.push(assign),
            Some(_) if assign.replaces() => rewriter.held(cx, assign),
            Some(previous) => rewriter.sum(cx, &assign, previous)?,
        }
    }
    // A use that came before its scalar was rewritten would see the value from before the loop.
    let is_stale = |load: &Access| rewriter.renamed.iter().any(|(scalar, _)| scalar == load);
    let is_whole = !rewriter.body.iter().flat_map(Assign::loads).any(is_stale);
    is_whole.then_some(rewriter)
}

impl Rewriter {
    fn temporary(&mut self, cx: &mut Context, name: &str, ty: Type) -> Access {
        self.temporaries.push(cx.temporary(name, ty));
        self.temporaries[self.temporaries.len() - 1].clone()
    }

    fn set(&mut self, target: &Access, value: Expr) {
        self.body.push(Assign::new(target.clone(), value));
    }

    fn sum(&mut self, cx: &mut Context, assign: &Assign, previous: Access) -> Option<()> {
        let (mut now, ty) = (assign.target.clone(), assign.value.ty);
        let wrapping = if ty.is_float() { ty } else { Type::unsigned(ty.bytes) };
        let [carried, sums] = ["carried", "sums"].map(|name| self.temporary(cx, name, wrapping));
        if previous == assign.target {
            now = self.temporary(cx, "now", ty);
            self.ends.push(Assign::new(previous.clone(), cx.load(&carried).cast(ty)));
            self.renamed.push((previous.clone(), now.clone()));
        }
        let plus_carried = |value| Expr::binary(BinaryOp::Add, cx.load(&carried), value);
        self.set(&sums, assign.increment(&previous)?.cast(wrapping));
        self.set(&sums, across(Op::PrefixSums, vec![cx.load(&sums)]));
        self.set(&now, plus_carried(cx.load(&sums)).cast(ty));
        self.set(&carried, plus_carried(across(Op::LastLane, vec![cx.load(&sums)])));
        self.starts.push(Assign::new(carried, cx.load(&previous).cast(wrapping)));
        Some(())
    }

    fn held(&mut self, cx: &mut Context, Assign { guard, target, value, .. }: Assign) {
        let [carried, now, given] =
            ["carried", "now", "given"].map(|name| self.temporary(cx, name, value.ty));
        let copy = self.body.pop_if(|assign| assign.copies(&target));
        if let Some(guard) = guard {
            let [zero, one] = [0, 1].map(|number| Expr::number(number, value.ty));
            self.set(&given, Expr::select(guard, one, zero.clone()));
            self.set(&now, Expr::select(cx.load(&given), value, zero));
            self.set(&now, across(Op::Latest, vec![cx.load(&given), cx.load(&now), cx.load(&carried)]));
        } else {
            self.set(&now, value);
        }
        if let Some(copy) = copy {
            self.set(&copy.target, across(Op::ShiftedIn, vec![cx.load(&carried), cx.load(&now)]));
        }
        self.set(&carried, across(Op::LastLane, vec![cx.load(&now)]));
        self.starts.push(Assign::new(carried.clone(), cx.load(&target)));
        self.ends.push(Assign::new(target.clone(), cx.load(&carried)));
        self.renamed.push((target, now));
    }
}
