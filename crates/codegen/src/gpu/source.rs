//! Kernels in CUDA C++ and in OpenCL C, which differ in little but their keywords.

use std::collections::BTreeMap;

use ir::{self, Access, ArrayId, BinaryOp, Class, MathFunction, Nest, Type, VarId};

use super::Mapping;
use super::kernel::{For, Kernel, Local, Op, Position};
use crate::c::{Edition, Expr, Function, Printer, Stmt, Variable};
use crate::expression::{self, Dialect};
use crate::names::{first_free, identifier_like};
use crate::offload::{Parameter, kernel_name};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Cuda,
    OpenCl,
}

/// The kernels of a file's nests. `fuses` matters only to OpenCL: nvcc is told on its command line.
pub fn source(mappings: &[&Mapping], language: Language, fuses: bool) -> String {
    let mut printer = Printer::new(Edition::Device);
    printer.text += match language {
        Language::Cuda => include_str!("runtime/kernels.cu"),
        Language::OpenCl => include_str!("runtime/kernels.cl"),
    };
    if language == Language::OpenCl {
        printer.text +=
            if fuses { "#pragma OPENCL FP_CONTRACT ON\n" } else { "#pragma OPENCL FP_CONTRACT OFF\n" };
    }
    printer.text += "\n";
    for (nth, mapping) in mappings.iter().enumerate() {
        let (nest, position) = (&mapping.offload.nest, mapping.position);
        for (place, kernel) in mapping.kernels.iter().enumerate() {
            let mut writer = Writer { language, nest, position, names: BTreeMap::new() };
            printer.function(&writer.kernel(kernel, kernel_name(nth, place)));
        }
    }
    printer.text
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Named {
    Var(VarId),
    Array(ArrayId),
}

struct Writer<'a> {
    language: Language,
    nest: &'a Nest,
    position: Position,
    names: BTreeMap<Named, String>,
}

impl Writer<'_> {
    fn either<T>(&self, cuda: T, opencl: T) -> T {
        if self.language == Language::Cuda { cuda } else { opencl }
    }

    fn kernel(&mut self, kernel: &Kernel, name: String) -> Function {
        let ([x, y, z], resident) =
            (kernel.block, kernel.resident.map_or(String::new(), |blocks| format!(", {blocks}")));
        let head = self.either(
            format!("extern \"C\" __global__ void __launch_bounds__({}{resident})", x * y * z),
            format!("__kernel __attribute__((reqd_work_group_size({x}, {y}, {z}))) void"),
        );
        let parameters = kernel.parameters.iter().map(|parameter| self.parameter(*parameter)).collect();
        let mut body: Vec<_> = kernel.locals.iter().map(|local| self.local(local)).collect();
        body.extend(self.block(&kernel.body));
        Function { comment: kernel.to_string(), head, name, parameters, body }
    }

    fn parameter(&mut self, parameter: Parameter) -> Variable {
        match parameter {
            Parameter::Value(var) => Variable::new(self.variable(var).1.name, self.name(Named::Var(var))),
            Parameter::Buffer { array, written } => {
                let (space, restrict) = self.either(("", "__restrict__"), ("__global ", "restrict"));
                let (constant, ty) =
                    (if written { "" } else { "const " }, type_name(self.nest.arrays[array].element));
                Variable::new(format!("{space}{constant}{ty} *{restrict}"), self.name(Named::Array(array)))
            }
        }
    }

    fn local(&mut self, local: &Local) -> Stmt {
        let shared = self.either("__shared__ __align__(16) ", "__local __attribute__((aligned(16))) ");
        let space = if local.shared { shared } else { "" };
        let ty = format!("{space}{}", type_name(self.nest.arrays[local.array].element));
        let name = self.name(Named::Array(local.array));
        Stmt::Declare(Variable { ty, name, extents: Vec::from_iter(local.length) }, None)
    }

    fn block(&mut self, ops: &[Op]) -> Vec<Stmt> {
        ops.iter().map(|op| self.statement(op)).collect()
    }

    fn statement(&mut self, op: &Op) -> Stmt {
        match op {
            Op::Let(var, value) => Stmt::define("const long", self.name(Named::Var(*var)), self.value(value)),
            Op::Store(target, value) => Stmt::Assign(self.place(target), self.value(value)),
            Op::If(test, then, otherwise) => {
                Stmt::If(self.value(test), self.block(then), self.block(otherwise))
            }
            Op::For(for_loop) => self.for_loop(for_loop),
            Op::Barrier => {
                Stmt::Evaluate(Expr::word(self.either("__syncthreads()", "barrier(CLK_LOCAL_MEM_FENCE)")))
            }
        }
    }

    fn for_loop(&mut self, For { counter, first, last, step, unrolled, body }: &For) -> Stmt {
        Stmt::For {
            counter: self.name(Named::Var(*counter)),
            start: Some(self.value(first)),
            condition: self.variable(*counter).0.binary(BinaryOp::AtMost, self.value(last)),
            step: expression::affine(self, step),
            body: self.block(body),
            // A step of the whole grid is seldom taken, and unrolling it would cost each thread a division.
            pragma: match step.as_constant() {
                Some(_) => unrolled.then(|| "unroll".into()),
                None => Some("unroll 1".into()),
            },
        }
    }

    fn value(&mut self, value: &ir::Expr) -> Expr {
        match value.as_index() {
            Some(index) => expression::affine(self, index),
            None => expression::value(self, value),
        }
    }

    /// Both languages reserve many words that C leaves to its users, but none that ends in `_`.
    fn name(&mut self, named: Named) -> String {
        let wish = identifier_like(match named {
            Named::Var(var) => &self.nest.vars[var].name,
            Named::Array(array) => &self.nest.arrays[array].name,
        });
        if !self.names.contains_key(&named) {
            let name = first_free(wish, |name| self.names.values().all(|taken| *taken != format!("{name}_")));
            self.names.insert(named, name + "_");
        }
        self.names[&named].clone()
    }
}

impl Dialect for Writer<'_> {
    fn variable(&mut self, var: VarId) -> (Expr, Type) {
        let Position { thread, block, blocks } = self.position;
        let builtins = [
            (thread, "threadIdx", "get_local_id"),
            (block, "blockIdx", "get_group_id"),
            (blocks, "gridDim", "get_num_groups"),
        ];
        for (vars, cuda, opencl) in builtins {
            if let Some(axis) = vars.iter().position(|&own| own == var) {
                let builtin =
                    self.either(format!("{cuda}.{}", ["x", "y", "z"][axis]), format!("{opencl}({axis})"));
                return (Expr::Word(builtin).cast("long"), Type::LONG);
            }
        }
        (Expr::Word(self.name(Named::Var(var))), Parameter::type_of(self.nest.vars[var].ty))
    }

    fn place(&mut self, access: &Access) -> Expr {
        let name = Expr::Word(self.name(Named::Array(access.array)));
        access.subscripts.iter().fold(name, |array, subscript| array.index(self.value(subscript)))
    }

    fn helper(&mut self, name: &str, arguments: Vec<Expr>) -> Expr {
        Expr::call(format!("index_{name}"), arguments)
    }

    fn call(&mut self, function: MathFunction, ty: Type, arguments: Vec<Expr>) -> Expr {
        let name = if function.name == "nearbyint" { "rint" } else { function.name };
        Expr::call(format!("{name}{}", self.either(if ty.bytes == 4 { "f" } else { "" }, "")), arguments)
    }

    fn cast(&self, value: Expr, ty: Type) -> Expr {
        if ty.class == Class::Bool {
            value.binary(BinaryOp::Unequal, Expr::number(0))
        } else {
            value.cast(type_name(ty))
        }
    }

    fn beyond_numbers(&self, is_nan: bool) -> (Expr, Type) {
        (Expr::word(if is_nan { "NAN" } else { "INFINITY" }), Type::FLOAT)
    }
}

/// OpenCL has no `long long`, and its `bool` has no fixed size.
fn type_name(ty: Type) -> &'static str {
    match ty.class {
        Class::Float => Parameter::type_of(ty).name,
        Class::Signed => Type::signed(ty.bytes).name,
        Class::Unsigned | Class::Bool => Type::unsigned(ty.bytes).name,
    }
}
