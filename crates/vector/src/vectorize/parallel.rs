//! Parallel loops: each is cut into chunks, and a task runs any one of those.
//!
//! ```text
//!                                      parallel(0, n - 1, chunk)
//! for i = 0 to n - 1, parallel    =>     for i = first to last: s_part[part] += a[i]
//!   s += a[i]                          for each part, in order: s += s_part[part]
//! ```

use ir::{Affine, Assign, BinaryOp, Condition, Expr, ExprKind, VarId, Work};
use machine::costs::guard::WORK_IN_LANES;
use opt::lower::{Code, Loop};
use opt::polyhedra::Range;

use super::control::block;
use super::frame::Frame;
use super::reduction::Partials;
use super::{Context, delegate, legality};
use crate::{For, Function, Parallel, Runtime, Stmt, Value};

/// As `lw_most_chunks` in the run-time library.
const MOST_CHUNKS: i64 = 512;
const LEAST_CHUNKS: i64 = 16;
/// Each chunk leaves its partial results on the caller's stack, which may be small.
const PARTIAL_BYTES: i64 = 2048;

pub fn lower(cx: &mut Context, node: &Loop, frame: &Frame) -> Vec<Stmt> {
    let cells = node.reductions.iter().flat_map(|reduction| &reduction.cells);
    let bytes: i64 = cells.map(|cell| i64::from(cx.array(cell).element.bytes)).sum();
    let most = (PARTIAL_BYTES / bytes.max(1)).clamp(LEAST_CHUNKS, MOST_CHUNKS);
    if !node.leads_pipeline() {
        return in_chunks(cx, node, most, frame);
    }
    // Each iteration is a chunk, so they go in batches.
    let (batch, step) = (cx.counter("batch"), node.range.step);
    let last = Affine::least([Affine::from(batch) + (most - 1) * step, node.range.last.clone()]);
    let rows = Loop { range: Range { first: batch.into(), last, step }, ..node.clone() };
    let body = in_chunks(cx, &rows, most, frame);
    vec![Stmt::For(For { step: (most * step).into(), ..For::over(batch, &node.range, body) })]
}

fn in_chunks(cx: &mut Context, node: &Loop, most: i64, frame: &Frame) -> Vec<Stmt> {
    let parameters @ [.., part, _] = ["first", "last", "part", "slot"].map(|name| cx.counter(name));
    let results = Partials::in_order(cx, &node.reductions).spread(cx, most, &part.into());
    let mut out = cx.declare_all(results.cells().map(|cell| cell.array), frame);
    let task = task(cx, node, parameters, &results);

    let first = cx.bind("first", &node.range.first, &mut out);
    let last = cx.bind("last", &node.range.last, &mut out);
    let (span, work) = (Value::from(Affine::from(last) - first), work(cx, node, frame));
    let chunk = chunk(cx, node, [span.clone().binary(BinaryOp::Add, 1), work.clone(), most.into()]);
    let chunk = cx.bind("chunk", chunk, &mut out);
    let arguments = [first.into(), last.into(), chunk.into(), work, amount(&cx.data)];
    let is_pipeline = node.leads_pipeline();
    let parallel =
        Parallel { arguments, is_pipeline, counter: node.counter, parameters, captures: vec![], task };
    out.push(Stmt::Parallel(Box::new(parallel)));
    if node.reductions.is_empty() {
        return vec![Stmt::Block(out)];
    }
    // In order, whichever threads ran them.
    let last = span.binary(BinaryOp::Divide, chunk).only_if(chunk.into());
    let last = cx.bind("last_part", last, &mut out);
    let fold = block(cx, &results.fold(cx.nest()), frame);
    out.push(Stmt::For(For::over(part, &Range { first: 0.into(), last: last.into(), step: 1 }, fold)));
    Stmt::guarded(node.range.is_entered(), out)
}

/// Runs one chunk of the loop, and leaves its partial results in its element of `results`.
fn task(cx: &mut Context, node: &Loop, [first, last, ..]: [VarId; 4], results: &Partials) -> Function {
    let step = node.marks.stretch.unwrap_or(node.range.step);
    let mut chunk = Loop { range: Range { first: first.into(), last: last.into(), step }, ..node.clone() };
    chunk.marks.parallel = false;
    let end = Affine::least([Affine::from(node.counter) + (step - 1), last.into()]);
    chunk.substitute(&|var| (Some(var) == node.stretch_end).then(|| end.clone()));

    let own = Partials::in_order(cx, &node.reductions);
    let frame = Frame { in_task: true, ..Frame::default() };
    let copies = results.cells().zip(own.cells()).map(|(to, from)| Assign::new(to.clone(), cx.load(from)));
    let code = [vec![Code::Loop(own.redirected(&chunk))], Code::of(copies)].concat();
    Function {
        body: [own.begin(cx, &frame), block(cx, &code, &frame)].concat(),
        host: delegate::host_role(cx, &code),
    }
}

/// The operations of one run of the loop. Those in vectors count for less.
fn work(cx: &Context, node: &Loop, frame: &Frame) -> Value {
    let in_lanes = Code::loops(&node.body).chain([node]).filter(|own| own.marks.vectors.is_some());
    let calls = Code::assignments(&node.body)
        .flat_map(Assign::inputs)
        .flat_map(Expr::parts)
        .any(|part| matches!(part.kind, ExprKind::Call(function, _) if !function.has_lanes()));
    let share =
        if calls || in_lanes.count() == 0 { 1 } else { WORK_IN_LANES.min(cx.cpu.vector_bytes as i64 / 8) };
    let runs = frame
        .trips
        .iter()
        .map(|trips| Affine::greatest([trips.clone(), 1.into()]))
        .chain((share > 1).then_some(share.into()));
    runs.fold(amount(&node.work), |work, runs| work.binary(BinaryOp::Divide, runs))
}

fn amount(work: &Work) -> Value {
    let term = |(trips, &operations): (&Vec<Affine>, &i64)| {
        trips.iter().fold(operations.into(), |product, count| Runtime::Work.of([product, count.into()]))
    };
    work.0.iter().map(term).reduce(|sum: Value, term| sum.binary(BinaryOp::Add, term)).unwrap_or(0.into())
}

fn chunk(cx: &Context, node: &Loop, [length, work, most]: [Value; 3]) -> Value {
    let lanes = node.marks.vectors.and_then(|vectors| Some(vectors * legality::lanes(cx, node).ok()?.width));
    let unit = Value::from(lanes.or(node.marks.jam).unwrap_or(1) as i64 * node.range.step);
    match node.marks.stretch {
        None if node.leads_pipeline() => unit.clone().only_if(Runtime::Chunk.of([
            length,
            unit,
            work.only_if(has_stages(node).into()),
            most,
        ])),
        None => Runtime::Chunk.of([length, unit, work, most]),
        Some(longest) if is_uneven(node) => Runtime::UnevenShare.of([length, longest.into(), work, most]),
        Some(_) => Runtime::EvenShare.of([length, work, most]),
    }
}

/// The body of a loop. If that is pipelined, it comes between waiting for its turn and passing that on.
pub fn in_turn(node: &Loop, body: Vec<Stmt>, frame: &Frame) -> Vec<Stmt> {
    if !node.marks.pipelined || !frame.in_task {
        return body;
    }
    let [is_abandoned, pass] =
        [Runtime::PipelineWait, Runtime::PipelinePass].map(|call| call.of([node.counter.into()]));
    [vec![Stmt::when(is_abandoned, vec![Stmt::Break])], body, vec![Stmt::Do(pass)]].concat()
}

pub fn only_starts_tasks(code: &Code) -> bool {
    if let Code::Loop(node) = code { node.marks.parallel } else { code.body().iter().all(only_starts_tasks) }
}

/// Whether the middle row of a pipeline has more than one tile. If not, the threads would only wait for one another.
fn has_stages(rows: &Loop) -> Condition {
    // The ends of a partition's block are not known before the row runs.
    if Code::walk(&rows.body).any(|code| matches!(code, Code::Let(..))) {
        return Condition::TRUE;
    }
    // A narrow band often straddles two.
    let has_room = |Loop { range: Range { first, last, .. }, .. }: &Loop| {
        Condition::less(
            first.clone() + i64::from(first.mentions(rows.counter) && last.mentions(rows.counter)),
            last,
        )
    };
    let middle = (rows.range.first.clone() + &rows.range.last).floor(2);
    Condition::any(Code::loops(&rows.body).filter(|inner| inner.marks.pipelined).map(has_room))
        .replace(rows.counter, &middle)
}

/// Whether iterations may differ in their work. Where a loop over stretches is even, its code runs alike however it is
/// cut, and so the cut may follow the number of threads.
fn is_uneven(node: &Loop) -> bool {
    let (first, Some(end)) = (node.counter, node.stretch_end) else {
        return node.body.iter().any(|code| code.control_depends_on(node.counter));
    };
    Code::walk(&node.body).any(|code| match code {
        Code::Loop(Loop { range, marks, .. }) => {
            let spans_stretch = range.first.mentions(first) && range.last.mentions(end);
            (range.mentions(first) || range.mentions(end)) && (marks.is_blocked() || !spans_stretch)
        }
        Code::If(condition, _) => condition.mentions(first) || condition.mentions(end),
        _ => false,
    })
}
