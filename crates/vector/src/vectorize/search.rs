//! Early-exit vectorization: the search for the first iteration that leaves a loop.
//!
//! ```text
//!                                  scalar tests, up to an aligned block
//! until (a[i] == x)          =>    for i by 16: if any(load_block(&a[i]) == x): break
//!                                  scalar tests; count = i
//! ```
//!
//! Vectors reach past that iteration, but only as those of the C library's searches do: each is an aligned block whose
//! first element the original reads. That cannot fault, and valgrind accepts it.

use ir::{Access, Affine, BinaryOp, Condition, Exit, Expr, VarId};
use itertools::Itertools;
use opt::lower::Code;

use super::frame::Frame;
use super::widen::Widener;
use super::{Context, narrow};
use crate::{For, Obstacle, Op, Runtime, Stmt, Value};

/// The loads that move, each with its stride.
type Moving<'a> = [(&'a Access, i64)];

/// Lowers the count to the number of iterations before the first that leaves. It replaces the tests in `code`.
pub fn lower(cx: &mut Context, exit: &Exit, code: &mut Vec<Code>) -> Stmt {
    let only_tests = |code: &mut Code| {
        Code::assignments(std::slice::from_ref(code)).all(|assign| assign.target.array == exit.outcome)
    };
    let replaced = code.extract_if(.., only_tests).collect_vec();
    let mut ahead = block_by_block(cx, exit).unwrap_or_else(|obstacle| {
        Code::loops(&replaced)
            .filter(|node| node.marks.vectors.is_some())
            .for_each(|node| cx.decline("vectorize", node, obstacle));
        vec![]
    });
    if exit.tests.iter().flat_map(Expr::parts).any(|part| part.ty.is_float()) {
        // A new flag may stem from beyond the end. Then the search starts over, one iteration at a time.
        ahead = vec![Stmt::Speculate(ahead, vec![Stmt::Set(exit.counter, 0.into())])];
    }
    let rest = vec![one_by_one(cx, exit, exit.count.into()), Stmt::Set(exit.count, exit.counter.into())];
    Stmt::Block([vec![Stmt::Let(exit.counter, 0.into())], ahead, rest].concat())
}

/// Goes one by one to the start of a block, and on in lanes if all arrays begin one there.
fn block_by_block(cx: &mut Context, exit: &Exit) -> Result<Vec<Stmt>, Obstacle> {
    let (tests, lanes) = narrow::narrow_tests(cx, &exit.tests, exit.counter, 1)?;
    let (width, frame, mut out) = (lanes.width as i64, Frame::default().with(lanes), Vec::new());
    let stride = |load| cx.nest().stride(load, exit.counter).filter(|&stride| stride != 0);
    let loads = exit.tests.iter().flat_map(Expr::loads).unique();
    let moving = loads.filter_map(|load| Some((load, stride(load)?))).collect_vec();
    let mut distances = moving.iter().filter(|(load, _)| next_of(load, &moving, exit.counter).is_none()).map(
        |&(load, stride)| {
            let bytes = stride * i64::from(cx.array(load).element.bytes);
            Runtime::StepsToBlock.of([cx.address(load, &frame), bytes.into(), width.into()])
        },
    );
    let first = distances.next().ok_or(Obstacle::NoTest)?;
    let agree = distances
        .map(|other| other.binary(BinaryOp::Equal, first.clone()))
        .reduce(|all, one| all.binary(BinaryOp::And, one));
    let distance =
        agree.into_iter().fold(first, |first, agree| Op::Choose.of(first.ty, [agree, first, (-1).into()]));
    let start = cx.bind("start", distance, &mut out);
    out.push(one_by_one(cx, exit, Affine::least([start.into(), exit.count.into()])));

    // An iteration that leaves at one test does not read what a later one loads.
    let test = stays(cx, exit).filter(|_| moving.len() > 1 && exit.tests.len() > 1);
    let mut widener = Widener::new(cx, &frame);
    for &(load, stride) in &moving {
        block_of(&mut widener, load, stride, &moving);
    }
    // The host would merge masks by instructions through which valgrind loses track of the lanes that are set.
    let holds = tests
        .iter()
        .map(|test| widener.truth(test, None).any())
        .reduce(|any, one| any.binary(BinaryOp::BitOr, one));
    widener.out.extend(holds.map(|holds| Stmt::when(holds, vec![Stmt::Break])));
    let blocks =
        For { test, ..For::until(exit.counter, Affine::from(exit.count) - width, width, widener.out) };
    out.push(Stmt::when(Condition::equal(exit.counter, start), vec![Stmt::For(blocks)]));
    Ok(out)
}

fn one_by_one(cx: &Context, exit: &Exit, end: Affine) -> Stmt {
    // Without this gcc 15 would read ahead in its own way.
    let body = vec![Stmt::Do(Runtime::HasEffects.of([]))];
    Stmt::For(For { test: stays(cx, exit), ..For::until(exit.counter, end - 1, 1, body) })
}

fn stays(cx: &Context, exit: &Exit) -> Option<Value> {
    let fails = exit.tests.iter().map(|test| cx.scalar(test, &Frame::default()).negated());
    Expr::joined(BinaryOp::And, fails).map(Value::from)
}

/// Loads the elements of one block. `x[i - 1]` beside `x[i]` begins no block, and is shifted out of the other's.
fn block_of(widener: &mut Widener, load: &Access, stride: i64, moving: &Moving) -> Value {
    let element = widener.cx.load(load);
    if let Some(known) = widener.known.get(&element) {
        return known.clone();
    }
    let ty = widener.vector(element.ty);
    let block = match next_of(load, moving, widener.lanes.counter) {
        Some(next) => Op::ShiftedIn.of(
            ty,
            [widener.splat(widener.uniform(&element, None)), block_of(widener, next, stride, moving)],
        ),
        None if stride < 0 => Op::LoadBlock.of(ty, [widener.lowest(load, stride)]).then(Op::Reversed),
        None => Op::LoadBlock.of(ty, [widener.lowest(load, stride)]),
    };
    let block = widener.named("block", block);
    widener.known.insert(element, block.clone());
    block
}

/// The load among `moving` that reads what this one will in the next iteration.
fn next_of<'a>(load: &Access, moving: &Moving<'a>, counter: VarId) -> Option<&'a Access> {
    moving.iter().map(|entry| entry.0).find(|&other| *other == load.moved(counter, 1))
}
