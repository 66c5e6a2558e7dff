//! Divides the loop tree between the host and the kernels.

use ir::{self, ArrayId, Condition, Expr, Reason, Refusal, Work};
use itertools::Itertools;
use opt::lower::{Code, Loop};

use super::grid::{Grid, is_grid};
use super::mapper::{Draft, Mapper};
use crate::offload::Host;

/// What a launch costs, in operations of a CPU that uses all its lanes and cores.
const LAUNCH: i64 = 30_000;
/// And what one operation of a single thread does.
const THREAD_OPERATION: i64 = 30;

/// What stands around some code on the host.
#[derive(Clone, Default)]
struct Around {
    loops: Vec<ir::Loop>,
    /// Tests of data. The data are on the device, so each kernel makes them.
    tests: Vec<Expr>,
}

impl Mapper<'_> {
    pub fn host_program(&mut self) -> Result<Vec<Host>, Refusal> {
        let program = self.program;
        self.scope(&program.locals, &program.body, &Around::default())
    }

    fn scope(&mut self, locals: &[ArrayId], body: &[Code], around: &Around) -> Result<Vec<Host>, Refusal> {
        let reserve = |&array: &ArrayId| self.reserve(array, self.program.buffers[&array].extents.clone());
        let mut host = locals.iter().map(reserve).collect_vec();
        let has_grid = |code: &Code| Code::loops(std::slice::from_ref(code)).any(is_grid);
        for run in body.chunk_by(|a, b| !has_grid(a) && !has_grid(b)) {
            host.extend(if has_grid(&run[0]) {
                self.host_code(&run[0], around)?
            } else {
                self.single_thread(run, around)
            });
        }
        Ok(host)
    }

    fn host_code(&mut self, code: &Code, around: &Around) -> Result<Vec<Host>, Refusal> {
        let mut inner = around.clone();
        Ok(match code {
            Code::Loop(it) if is_grid(it) => {
                let grid = Grid::of(it, &around.tests);
                self.count_latency(&around.loops, &grid.loops, &grid.body);
                self.grid(&grid)
            }
            Code::Loop(it) if it.window.is_none() => {
                inner.loops.push(header(it));
                vec![Host::Loop(it.counter, it.range.clone(), self.scope(&[], &it.body, &inner)?)]
            }
            Code::If(condition, body) => vec![Host::If(condition.clone(), self.scope(&[], body, around)?)],
            Code::When(test, body) => {
                inner.tests.push(test.clone());
                self.scope(&[], body, &inner)?
            }
            Code::Scope { locals, body } => self.scope(locals, body, around)?,
            _ => {
                return Err(Reason::Unsupported("a bound that depends on data around a parallel loop")
                    .at(self.nest.at()));
            }
        })
    }

    fn single_thread(&mut self, block: &[Code], around: &Around) -> Vec<Host> {
        let block =
            around.tests.iter().rfold(block.to_vec(), |body, test| vec![Code::When(test.clone(), body)]);
        self.count_latency(&around.loops, &[], &block);
        self.declare_privates(&block);
        let block = self.keep_in_registers(block);
        let (purpose, body) = ("one thread for what must run in order".into(), self.ops(&block));
        self.launch(Draft { purpose, block: [1; 3], blocks: [1, 1, 1].map(Into::into), resident: None, body })
    }

    /// Adds the launches of a kernel, and all that one of its threads does in each.
    fn count_latency(&mut self, host: &[ir::Loop], grid: &[&Loop], body: &[Code]) {
        *self.latency.0.entry(Work::trips(host, &self.nest)).or_default() += LAUNCH;
        let mut pending =
            vec![(host.iter().cloned().chain(grid.iter().map(|it| header(it))).collect_vec(), body)];
        while let Some((loops, block)) = pending.pop() {
            for code in block {
                if let Code::Assign(assign, _) = code {
                    let mut trips = Work::trips(&loops, &self.nest);
                    trips.drain(host.len()..host.len() + grid.len());
                    *self.latency.0.entry(trips).or_default() += assign.operations() * THREAD_OPERATION;
                }
                let own = if let Code::Loop(it) = code { Some(header(it)) } else { None };
                pending.push((loops.iter().cloned().chain(own).collect(), code.body()));
            }
        }
    }
}

fn header(it: &Loop) -> ir::Loop {
    ir::Loop {
        condition: Expr::test(Condition::at_most(it.counter, &it.range.last)),
        ..ir::Loop::new(it.counter, Expr::index(&it.range.first), it.range.step, Default::default())
    }
}
