//! Parallel loops: cuts them into chunks, and hands those to the pool in `runtime/`.

use ir::{Affine, BinaryOp, Condition};
use opt::lower::{Code, Loop};
use opt::polyhedra::Range;

use super::emitter::Emitter;
use super::frame::Frame;
use super::task::Task;
use crate::c::{Expr, Stmt};

/// As `lw_most_chunks`.
const MAX_CHUNKS: i64 = 512;
/// Each chunk leaves its partial results on the caller's stack, which may be small.
const PARTIAL_BYTES: i64 = 2048;
const LEAST_CHUNKS: i64 = 16;

/// The variables that say how a loop is cut. A `chunk` of 0 leaves it whole.
struct Cut {
    first: Expr,
    last: Expr,
    chunk: Expr,
}

impl Cut {
    fn part_of(&self, value: &Expr) -> Expr {
        value
            .clone()
            .binary(BinaryOp::Subtract, self.first.clone())
            .binary(BinaryOp::Divide, self.chunk.clone())
    }
}

impl Emitter<'_> {
    pub fn parallel_loop(&mut self, it: &Loop) -> Vec<Stmt> {
        if !it.leads_pipeline() {
            return self.in_chunks(it);
        }
        // Each iteration is a chunk, so they go in batches.
        let (batch, rows) = (self.nest.add_counter("batch"), self.most_chunks(it));
        let last = Affine::least([Affine::from(batch) + (rows - 1) * it.range.step, it.range.last.clone()]);
        self.var_name(batch);
        let body = self.in_chunks(&Loop {
            range: Range { first: batch.into(), last, step: it.range.step },
            ..it.clone()
        });
        vec![self.header(batch, Some(&it.range.first), &it.range.last, rows * it.range.step, body)]
    }

    fn most_chunks(&self, it: &Loop) -> i64 {
        let cells = it.reductions.iter().flat_map(|reduction| &reduction.cells);
        let bytes: i64 = cells.map(|cell| i64::from(self.nest.arrays[cell.array].element.bytes)).sum();
        (PARTIAL_BYTES / bytes.max(1)).clamp(LEAST_CHUNKS, MAX_CHUNKS)
    }

    fn in_chunks(&mut self, it: &Loop) -> Vec<Stmt> {
        let part = self.nest.add_counter("part");
        let partials = self.partials(&it.reductions, Some((self.most_chunks(it), &part.into())));
        let mut out: Vec<_> =
            partials.cells().map(|cell| self.declare(cell.array, &Frame::default())).collect();
        let task = self.task(it, part, &partials);

        let mut work = self.work(&it.work);
        for trips in self.outer_trips.clone() {
            work = work.binary(BinaryOp::Divide, self.affine(&Affine::greatest([trips, 1.into()])));
        }
        let cut = self.cut(it, &work, &mut out);
        let whole = task.run_whole([cut.first.clone(), cut.last.clone()]);
        out.push(Stmt::If(cut.chunk.clone(), vec![self.share(it, &task, &cut, work)], vec![whole]));
        if !task.takes_part() {
            return vec![Stmt::Block(out)];
        }

        // In order, whichever threads ran them.
        let (counter, body) = (self.var_name(part), self.block(&partials.fold(self), &Frame::default()));
        let last_part = Expr::select(cut.chunk.clone(), cut.part_of(&cut.last), Expr::number(0));
        let condition = Expr::word(&counter).binary(BinaryOp::AtMost, last_part);
        out.push(Stmt::For {
            counter,
            start: Some(Expr::number(0)),
            condition,
            step: Expr::number(1),
            body,
            pragma: None,
        });
        self.guarded(&it.range.is_entered(), out)
    }

    fn cut(&mut self, it: &Loop, work: &Expr, out: &mut Vec<Stmt>) -> Cut {
        let mut define = |this: &mut Self, wish: &str, value: Expr| {
            let name = this.fresh(wish);
            out.push(Stmt::define("const long", &name, value));
            Expr::Word(name)
        };
        let [first, last] = [&it.range.first, &it.range.last].map(|end| self.affine(end));
        let (first, last, work) = (define(self, "first", first), define(self, "last", last), work.clone());
        let length =
            last.clone().binary(BinaryOp::Subtract, first.clone()).binary(BinaryOp::Add, Expr::number(1));
        let lanes = it.marks.vectors.zip(self.lanes_for(it)).map(|(vectors, width)| vectors * width);
        let unit = Expr::number(lanes.or(it.marks.jam).unwrap_or(1) as i64 * it.range.step);
        let most = Expr::number(self.most_chunks(it));
        let chunk = match it.marks.stretch {
            None if it.leads_pipeline() => {
                let work = Expr::select(self.condition(&has_stages(it)), work, Expr::number(0));
                Expr::select(self.helper("chunk", [length, unit.clone(), work, most]), unit, Expr::number(0))
            }
            None => self.helper("chunk", [length, unit, work, most]),
            Some(longest) if is_uneven(it) => {
                self.helper("uneven_share", [length, Expr::number(longest), work, most])
            }
            Some(_) => self.helper("even_share", [length, work, most]),
        };
        Cut { first, last, chunk: define(self, "chunk", chunk) }
    }

    fn share(&mut self, it: &Loop, task: &Task, cut: &Cut, work: Expr) -> Stmt {
        let threads =
            Expr::Word(self.scratch.threads.clone().unwrap_or_else(|| self.support.name("most_threads")));
        let rest = [cut.first.clone(), cut.last.clone(), cut.chunk.clone(), work, threads];
        let arguments =
            self.closure(task).into_iter().chain(rest).chain([Expr::number(it.leads_pipeline().into())]);
        Stmt::Evaluate(self.helper("share", arguments))
    }
}

/// Whether the middle row of a pipeline has more than one tile. If not, the threads would only wait for one another.
fn has_stages(rows: &Loop) -> Condition {
    // The ends of a partition's block are not known before the row runs.
    if Code::walk(&rows.body).any(|code| matches!(code, Code::Let(..))) {
        return Condition::TRUE;
    }
    let middle = (rows.range.first.clone() + &rows.range.last).floor(2);
    let stages = Code::loops(&rows.body).filter(|inner| inner.marks.pipelined);
    // A narrow band often straddles two.
    let has_room = |it: &Loop| {
        let spare = i64::from(it.range.first.mentions(rows.counter) && it.range.last.mentions(rows.counter));
        Condition::less(it.range.first.clone() + spare, &it.range.last)
    };
    Condition::any(stages.map(has_room)).replace(rows.counter, &middle)
}

/// Whether iterations may differ in their work. Where a loop over stretches is even, its code runs alike however
/// it is cut, and so the cut may follow the number of threads.
fn is_uneven(it: &Loop) -> bool {
    let Some(end) = it.stretch_end else {
        return it.body.iter().any(|code| code.control_depends_on(it.counter));
    };
    Code::walk(&it.body).any(|code| match code {
        Code::Loop(inner) => {
            let spans_it = inner.range.first.mentions(it.counter) && inner.range.last.mentions(end);
            let follows_it = inner.range.mentions(it.counter) || inner.range.mentions(end);
            follows_it && (inner.marks.is_blocked() || !spans_it)
        }
        Code::If(condition, _) => condition.mentions(it.counter) || condition.mentions(end),
        _ => false,
    })
}
