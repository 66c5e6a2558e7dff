//! The host's part in running a nest on a device: the copies and the launches, as calls of `gpu/runtime/job.c`.

use ir::{self, Access, Affine, ArrayId, BinaryOp, Condition, VarId, VarKind};
use itertools::Itertools;
use opt::normalize::Level;
use opt::polyhedra::Range;

use super::emitter::Emitter;
use super::frame::Frame;
use crate::c::{Expr, Stmt, Variable};
use crate::offload::{Buffer, Contents, Host, Image, Launch, Needs, Offload, Parameter, kernel_name};

/// A CPU does about two operations, in lanes and on threads, while a byte of a buffer goes to the device and back.
const WORK_PER_BYTE: i64 = 2;

/// A nest's way to the device.
pub struct Device<'a> {
    pub offload: &'a Offload,
    /// Among the nests of the file that have one.
    pub nth: usize,
    /// The file and line of each loop that it runs.
    pub places: Vec<String>,
    /// Whether a fast version for the CPU comes next, and not the loop as it was written.
    pub has_fallback: bool,
}

struct Job<'e, 'a> {
    emitter: &'e mut Emitter<'a>,
    device: &'a Device<'a>,
    /// The address of its `lw_job`.
    state: Expr,
}

impl<'a> Emitter<'a> {
    /// Runs the nest on the device, or else returns the reason why not.
    pub fn offloaded(&mut self, device: &'a Device) -> Vec<Stmt> {
        let [name, buffers, failure] = ["job", "buffers", "failure"].map(|it| self.fresh(it));
        let mut job = Job { emitter: self, device, state: Expr::word(&name).prefixed("&") };
        let (offload, mut out) = (device.offload, job.sizes());
        let count = offload.buffers.len() as i64;
        let [job_type, buffer_type] = ["job", "buffer"].map(|it| job.emitter.support.name(it));
        let needs = job.needs(offload.needs);
        out.extend([
            Stmt::Declare(Variable::new(job_type, name), None),
            Stmt::Declare(Variable { extents: vec![count], ..Variable::new(buffer_type, &buffers) }, None),
            job.call(
                "begin",
                [Expr::string(&device.places[0]), Expr::Word(buffers), Expr::number(count), needs],
            ),
        ]);
        offload.buffers.iter().for_each(|buffer| out.extend(job.send(buffer)));
        out.extend(job.host(&offload.body));
        let faults = offload.buffers.iter().filter(|it| matches!(it.contents, Contents::Fault));
        out.extend(faults.map(|it| job.call("check_fault", [job.number(it.array)])));
        out.push(Stmt::define("const char *", &failure, job.emitter.helper("finish", [job.state.clone()])));
        out.push(Stmt::when(Expr::word(&failure), vec![Stmt::Return(Expr::Word(failure))]));
        out
    }
}

impl Job<'_, '_> {
    fn call(&self, step: &str, arguments: impl IntoIterator<Item = Expr>) -> Stmt {
        Stmt::Evaluate(self.emitter.helper(step, [self.state.clone()].into_iter().chain(arguments)))
    }

    fn number(&self, array: ArrayId) -> Expr {
        let place = self.device.offload.buffers.iter().position(|it| it.array == array);
        Expr::number(place.expect("each array that a kernel uses has a buffer") as i64)
    }

    fn element_bytes(&self, array: ArrayId) -> i64 {
        self.emitter.nest.arrays[array].element.bytes.into()
    }

    fn needs(&self, Needs { floats, doubles, every_bit }: Needs) -> Expr {
        let needed = [(floats, "floats"), (doubles, "doubles"), (every_bit, "every_bit")]
            .into_iter()
            .filter(|it| it.0);
        Expr::join(
            BinaryOp::BitOr,
            needed.map(|it| Expr::Word(self.emitter.support.name(&format!("needs_{}", it.1)))),
        )
    }

    /// Defines the sizes of the buffers, and turns back if they are too large for the work.
    fn sizes(&mut self) -> Vec<Stmt> {
        let (offload, program, mut out) = (self.device.offload, self.emitter.program, Vec::new());
        for (id, var) in offload.nest.vars.iter().skip(program.nest.vars.ids().count()) {
            if let VarKind::Derived(value) = &var.kind {
                let value = self.emitter.scalar(value, &Frame::default());
                out.push(self.define(id, value));
            }
        }
        let mut cost = self.emitter.work(&offload.latency);
        for Buffer { array, contents } in &offload.buffers {
            let Contents::Image(image @ Image { transfer, origin, length, .. }) = contents else { continue };
            let first = self.in_rows(image, transfer.touched.iter().map(|it| it.first.clone()));
            let last = self.in_rows(image, transfer.touched.iter().map(|it| it.last.clone()));
            let count = last.binary(BinaryOp::Add, self.emitter.affine(&(Affine::from(1) - *origin)));
            let is_used =
                self.emitter.condition(&Condition::all(transfer.touched.iter().map(Range::is_entered)));
            out.extend([
                self.define(*origin, first),
                self.define(*length, Expr::select(is_used, count, Expr::number(0))),
            ]);
            let copies =
                self.emitter.repeated(WORK_PER_BYTE * self.element_bytes(*array), &[(*length).into()]);
            cost = cost.binary(BinaryOp::Add, copies);
        }
        if !program.ignores_size {
            // Without any work it declines even when forced, since the footprints may then be of any size.
            let work = self.emitter.work(&program.work);
            let is_free = Expr::Word(self.emitter.support.name("forced")).prefixed("!");
            let may_decline = is_free.binary(BinaryOp::Or, work.clone().prefixed("!"));
            let loses = work.binary(BinaryOp::Less, cost).binary(BinaryOp::And, may_decline);
            let why = Expr::string("the copies and launches would take longer than the work");
            out.push(Stmt::when(loses, vec![Stmt::Return(why)]));
        }
        out
    }

    fn define(&mut self, var: VarId, value: Expr) -> Stmt {
        Stmt::define("const long", self.emitter.var_name(var), value)
    }

    /// How many elements come before the one with these subscripts, in the device's rows.
    fn in_rows(&mut self, image: &Image, mut subscripts: impl Iterator<Item = Affine>) -> Expr {
        let first = self.emitter.affine(&subscripts.next().unwrap_or_default());
        subscripts.zip(&image.extents).fold(first, |row, (next, extent)| {
            let parts = [row, self.emitter.affine(extent), self.emitter.affine(&next)];
            self.emitter.helper("flat", parts)
        })
    }

    fn send(&mut self, Buffer { array, contents }: &Buffer) -> Vec<Stmt> {
        let (number, bytes) = (self.number(*array), Expr::number(self.element_bytes(*array)));
        let scalar = |this: &mut Self| {
            let name = Expr::Word(this.emitter.array_name(*array));
            this.call("send_scalar", [number.clone(), name.prefixed("&"), bytes.clone()])
        };
        match contents {
            Contents::Scratch => vec![],
            Contents::Scalar => vec![scalar(self)],
            Contents::Fault => {
                vec![Stmt::define("int", self.emitter.array_name(*array), Expr::number(0)), scalar(self)]
            }
            Contents::Image(image @ Image { transfer, .. }) => {
                let length = self.emitter.affine(&image.length.into());
                let mut out = vec![self.call("reserve", [number.clone(), length, bytes])];
                out.extend(self.rows(image, &transfer.rows, false));
                out.extend(transfer.written.iter().flat_map(|rows| self.rows(image, rows, true)));
                let fills = self.emitter.condition(&transfer.fills);
                out.push(self.call("send", [number, Expr::number(transfer.is_read.into()), fills]));
                out
            }
        }
    }

    /// Names each row that is touched or `written`, as far as the buffer holds it.
    fn rows(&mut self, image: &Image, levels: &[Level], written: bool) -> Vec<Stmt> {
        let (array, touched) = (image.transfer.array, &image.transfer.touched);
        let mut outer = levels.iter().zip(touched).collect_vec();
        let Some((row, bounds)) = outer.pop() else { return vec![] };
        let first = Affine::greatest([row.range.first.clone(), bounds.first.clone()]);
        let length = Affine::least([row.range.last.clone(), bounds.last.clone()]) - &first + 1;
        let subscripts = outer.iter().map(|(level, _)| level.subscript.into()).chain([first]).collect_vec();
        let element = Access {
            subscripts: subscripts.iter().map(ir::Expr::index).collect(),
            ..Access::scalar(array, Default::default())
        };
        let host = self.emitter.stored(&element, &Frame::default()).prefixed("&");
        let place = self
            .in_rows(image, subscripts.into_iter())
            .binary(BinaryOp::Subtract, self.emitter.affine(&image.origin.into()));
        let arguments =
            [self.number(array), Expr::number(written.into()), host, place, self.emitter.affine(&length)];
        let innermost = self.when(&row.when, vec![self.call("row", arguments)]);
        outer.into_iter().rfold(innermost, |body, (level, bounds)| {
            let is_held = if level.range == *bounds {
                Condition::TRUE
            } else {
                bounds.contains(&level.subscript.into())
            };
            let body = self.when(&is_held, body);
            let each = self.each(level.subscript, &level.range, body);
            self.when(&level.when, vec![each])
        })
    }

    fn when(&mut self, condition: &Condition, body: Vec<Stmt>) -> Vec<Stmt> {
        if *condition == Condition::TRUE { body } else { self.emitter.guarded(condition, body) }
    }

    /// A loop that ends early once the job has failed.
    fn each(&mut self, counter: VarId, range: &Range, body: Vec<Stmt>) -> Stmt {
        let name = self.emitter.var_name(counter);
        let is_within = Expr::word(&name).binary(BinaryOp::AtMost, self.emitter.affine(&range.last));
        Stmt::For {
            counter: name,
            start: Some(self.emitter.affine(&range.first)),
            condition: is_within.binary(BinaryOp::And, self.emitter.helper("goes_on", [self.state.clone()])),
            step: Expr::number(range.step),
            body,
            pragma: None,
        }
    }

    fn host(&mut self, block: &[Host]) -> Vec<Stmt> {
        let mut out = Vec::new();
        for step in block {
            match step {
                Host::Loop(counter, range, body) => {
                    let body = self.host(body);
                    out.push(self.each(*counter, range, body));
                }
                Host::If(condition, body) => {
                    let body = self.host(body);
                    out.extend(self.when(condition, body));
                }
                Host::Reserve(array, counts) => {
                    let length = self.emitter.repeated(1, counts);
                    out.push(self.call(
                        "reserve",
                        [self.number(*array), length, Expr::number(self.element_bytes(*array))],
                    ));
                }
                Host::Launch(launch) => out.push(self.launch(launch)),
            }
        }
        out
    }

    fn launch(&mut self, Launch { kernel, blocks, block, arguments }: &Launch) -> Stmt {
        let sizes = blocks.iter().map(|it| self.emitter.affine(it)).chain(block.map(Expr::number)).collect();
        let values = arguments.iter().map(|it| self.argument(*it)).collect();
        let handle = self.emitter.scoped(|it| it.fresh("kernel"));
        let arguments = [
            Expr::word(&handle).prefixed("&"),
            Expr::string(&kernel_name(self.device.nth, *kernel)),
            Expr::Compound("const long[]".into(), sizes),
            Expr::Compound(self.emitter.support.name("argument[]"), values),
            Expr::number(arguments.len() as i64),
        ];
        Stmt::Block(vec![
            Stmt::Declare(Variable::new("static void *", handle), None),
            self.call("launch", arguments),
        ])
    }

    fn argument(&mut self, parameter: Parameter) -> Expr {
        match parameter {
            Parameter::Buffer { array, .. } => {
                self.emitter.helper("buffer_argument", [self.state.clone(), self.number(array)])
            }
            Parameter::Value(var) => {
                let (ty, name) =
                    (Parameter::type_of(self.emitter.nest.vars[var].ty), self.emitter.var_name(var));
                self.emitter.helper(&format!("{}_argument", ty.name), [Expr::Word(name)])
            }
        }
    }
}
