//! Divides the loop tree between the host and the kernels.

use ir::{self, ArrayId, Condition, Expr, Reason, Refusal, Work};
use itertools::Itertools;
use machine::costs::device::{LAUNCH_NANOSECONDS, OPERATION_LOAD, OPERATION_NANOSECONDS};
use opt::lower::{Code, Loop};

use super::mapper::Mapper;
use super::offload::Host;
use super::threads::{Grid, is_grid};

/// The host's loops and branches around some code.
#[derive(Clone, Default)]
struct Enclosing {
    loops: Vec<ir::Loop>,
    /// Tests of data. The data are on the device, so each kernel makes them.
    tests: Vec<Expr>,
}

impl Mapper<'_> {
    pub fn host_program(&mut self) -> Result<Vec<Host>, Refusal> {
        let program = self.program;
        self.scope(&program.locals, &program.body, &Enclosing::default())
    }

    fn scope(
        &mut self,
        locals: &[ArrayId],
        body: &[Code],
        enclosing: &Enclosing,
    ) -> Result<Vec<Host>, Refusal> {
        let reserve = |&array: &ArrayId| self.reserve(array, self.program.buffers[&array].extents.clone());
        let mut host = locals.iter().map(reserve).collect_vec();
        let has_grid = |code: &Code| Code::loops(std::slice::from_ref(code)).any(is_grid);
        for run in body.chunk_by(|a, b| !has_grid(a) && !has_grid(b)) {
            host.extend(if has_grid(&run[0]) {
                self.host_code(&run[0], enclosing)?
            } else {
                self.single_thread(run, enclosing)
            });
        }
        Ok(host)
    }

    fn host_code(&mut self, code: &Code, enclosing: &Enclosing) -> Result<Vec<Host>, Refusal> {
        let mut inner = enclosing.clone();
        Ok(match code {
            Code::Loop(for_loop) if is_grid(for_loop) => {
                let grid = Grid::of(for_loop, &enclosing.tests);
                let host = self.grid(grid.clone());
                self.count_time(&enclosing.loops, &grid.loops, &grid.body);
                host
            }
            Code::Loop(for_loop) if for_loop.data_bounds.is_none() => {
                inner.loops.push(header(for_loop));
                let body = self.scope(&[], &for_loop.body, &inner)?;
                vec![Host::Loop(for_loop.counter, for_loop.range.clone(), body)]
            }
            Code::If(condition, body) => vec![Host::If(condition.clone(), self.scope(&[], body, enclosing)?)],
            Code::When(test, body) => {
                inner.tests.push(test.clone());
                self.scope(&[], body, &inner)?
            }
            Code::Scope { locals, body } => self.scope(locals, body, enclosing)?,
            _ => {
                return Err(Reason::Unsupported("a bound that depends on data around a parallel loop")
                    .at(self.nest.at()));
            }
        })
    }

    fn single_thread(&mut self, block: &[Code], enclosing: &Enclosing) -> Vec<Host> {
        let block =
            enclosing.tests.iter().rfold(block.to_vec(), |body, test| vec![Code::When(test.clone(), body)]);
        self.count_time(&enclosing.loops, &[], &block);
        self.declare_privates(&block);
        let block = self.promote_to_registers(block);
        let purpose = "one thread for what must run in order";
        let body = self.ops(&block);
        self.launch(purpose.into(), [1; 3], [1; 3].map(Into::into), body)
    }

    /// Adds the launches of a kernel, what one of its threads does in each, and what all of them do.
    fn count_time(&mut self, host: &[ir::Loop], grid: &[&Loop], body: &[Code]) {
        *self.latency.0.entry(Work::trips(host, &self.nest)).or_default() += LAUNCH_NANOSECONDS;
        let reuse = std::mem::replace(&mut self.reuse, 1);
        let loops = host.iter().cloned().chain(grid.iter().copied().map(header));
        let mut pending = vec![(loops.collect_vec(), body)];
        while let Some((loops, block)) = pending.pop() {
            for code in block {
                if let Code::Assign(assign, _) = code {
                    let mut trips = Work::trips(&loops, &self.nest);
                    *self.load.0.entry(trips.clone()).or_default() +=
                        (assign.operations() * OPERATION_LOAD / reuse).max(1);
                    trips.drain(host.len()..host.len() + grid.len());
                    *self.latency.0.entry(trips).or_default() += assign.operations() * OPERATION_NANOSECONDS;
                }
                let own = if let Code::Loop(for_loop) = code { Some(header(for_loop)) } else { None };
                pending.push((loops.iter().cloned().chain(own).collect(), code.body()));
            }
        }
    }
}

fn header(Loop { counter, range, .. }: &Loop) -> ir::Loop {
    let within = Condition::at_most(*counter, &range.last);
    ir::Loop {
        step: range.step,
        ..ir::Loop::affine(*counter, &range.first, within, vec![], Default::default())
    }
}
