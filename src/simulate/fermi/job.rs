//! What the simulated host does for one run of a nest: the copies and the launches.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use codegen::gpu::{Buffer, Contents, GridKernel, Host, Image, Name, kernel_name, passed_as};
use codegen::links::Links;
use ir::interpret::{Interpreter, Memory, Value};
use ir::{Access, Affine, Array, ArrayId, ArrayKind, Function, Nest, ObjectId, Scope};
use itertools::Itertools;
use opt::normalize::Requirements;
use pipeline::Region;
use report::Source;
use report::error::Error;
use report::simulation::fermi::KernelRun;
use sim::fermi::{self, Gpu, LARGEST, Module, Shape};

use super::view::{View, in_rows};
use crate::simulate::shown_in;
use crate::simulate::storage::{Storage, read};

/// Fills the device memory that the host has not written. Read as a number, it is unlike any result.
const UNSET: u8 = 0xDB;

pub struct Device<'a> {
    pub gpu: Gpu<'a>,
    pub module: &'a Module<'a>,
    pub source: &'a Arc<Source>,
    /// By the place of the kernel in the module.
    pub runs: BTreeMap<usize, KernelRun>,
    /// The address for each array of each nest.
    pub buffers: BTreeMap<(usize, ArrayId), u64>,
}

pub enum Failure {
    /// The host's memory is as it was, and the loops can run as they were written.
    Declined(String),
    Fatal(Error),
}

pub struct Job<'a, 'gpu> {
    device: &'a mut Device<'gpu>,
    /// Among the nests that have kernels.
    nth: usize,
    kernels: &'a [GridKernel],
    pub nest: &'a Nest,
    pub requirements: &'a Requirements,
    pub links: &'a Links,
    pub host: &'a Interpreter<Storage<'a>>,
    pub sizes: Interpreter<View<'a>>,
}

/// An element's first byte in its buffer, and its object and offset on the host.
type Pair = (usize, (ObjectId, i64));

impl Job<'_, '_> {
    pub fn run(
        function: &Function,
        region: &Region,
        nth: usize,
        scopes: &[&Scope],
        host: &mut Interpreter<Storage>,
        device: &mut Device,
    ) -> Result<(), Failure> {
        let ((analysed, optimized), mapping) =
            region.optimized().zip(region.mapping.as_ref()).expect("it has kernels");
        let program = &optimized.program;
        let (requirements, nest, kernels) = (&analysed.requirements, &mapping.nest, &mapping.kernels);
        if nest.rotation.is_some() {
            return Err(Failure::Declined("its arrays change places".into()));
        }
        let links = &Links::find(function, program, scopes).map_err(Failure::Declined)?;
        let sizes = Interpreter::with(&Nest::default(), View::new(&host.memory), &|_| 0.into());
        let mut job = Job { device, nth, kernels, nest, requirements, links, host, sizes };
        job.check(function).map_err(Failure::Declined)?;
        let load =
            |host: &Interpreter<_>, scalar: &Access| host.evaluate(&function.code.load(scalar.clone()));
        let mut sent = Vec::new();
        for Buffer { array, contents } in &mapping.buffers {
            match contents {
                Contents::Image(image) => sent.push((*array, job.send(image)?)),
                // The flag of a fault, and the distance that a pointer moves, begin as zero.
                Contents::Scalar | Contents::Fault => {
                    let value = links.scalars.get(array).map_or(0.into(), |home| load(host, home));
                    let ty = nest.arrays[*array].element;
                    *job.bytes(*array) = value.to_bits(ty).to_le_bytes()[..ty.bytes.into()].to_vec();
                }
                Contents::Scratch => {}
            }
        }
        job.perform(&mapping.body)?;
        sent.into_iter().try_for_each(|(array, pairs)| job.deliver(array, &pairs))?;

        let scalars = mapping.buffers.iter().filter(|buffer| matches!(buffer.contents, Contents::Scalar));
        let mut results = scalars
            .map(|buffer| (buffer.array, read(job.bytes(buffer.array), nest.arrays[buffer.array].element)))
            .collect_vec();
        let counters = requirements.counter_results.iter().filter(|last| job.sizes.holds(&last.when));
        results.extend(counters.map(|last| (last.scalar, job.sizes.affine(&last.value).into())));
        for (array, mut value) in results {
            let home = links.scalars.get(&array).unwrap_or_else(|| &links.advances[&array]);
            if let ArrayKind::Advance { .. } = nest.arrays[array].kind {
                value = Value::Integer(load(host, home).integer() + value.integer());
            }
            host.memory
                .store((home.array, vec![]), value)
                .map_err(|why| Failure::Fatal(Error::Refused(why)))?;
        }
        Ok(())
    }

    fn address(&mut self, array: ArrayId) -> u64 {
        let Device { gpu, buffers, .. } = self.device;
        let add = || gpu.memory.add(&self.nest.arrays[array].name, sim::Type::signed(1), None);
        *buffers.entry((self.nth, array)).or_insert_with(add)
    }

    fn bytes(&mut self, array: ArrayId) -> &mut Vec<u8> {
        let address = self.address(array);
        self.device.gpu.memory.contents(address)
    }

    fn reserve(&mut self, array: ArrayId, elements: i64) -> Result<(), Failure> {
        let Array { name, element, .. } = &self.nest.arrays[array];
        let bytes = (elements as u64).saturating_mul(element.bytes.into());
        if bytes > LARGEST {
            return Err(Failure::Declined(format!("`{name}` would take more than {LARGEST} bytes")));
        }
        *self.bytes(array) = vec![UNSET; bytes as usize];
        Ok(())
    }

    /// Copies an array to the device. Gives the elements that may have to be copied back.
    fn send(&mut self, Image { transfer, extents, origin, length }: &Image) -> Result<Vec<Pair>, Failure> {
        let (array, ty) = (transfer.array, self.nest.arrays[transfer.array].element);
        let value = |size: &Affine| self.sizes.affine(size);
        let ranges =
            transfer.touched.iter().map(|range| value(&range.first)..=value(&range.last)).collect_vec();
        let (firsts, lasts): (Vec<_>, Vec<_>) = ranges.iter().map(|range| range.clone().into_inner()).unzip();
        let extents = extents.iter().map(value).collect_vec();
        let first = in_rows(&firsts, &extents);
        let is_empty = ranges.iter().any(|range| range.is_empty());
        let count =
            if is_empty { 0 } else { in_rows(&lasts, &extents).saturating_sub(first).saturating_add(1) };
        self.sizes.vars.extend([(*origin, first.into()), (*length, count.into())]);
        self.reserve(array, count)?;
        if is_empty {
            return Ok(vec![]);
        }
        let pair = |subscripts: Vec<i64>| {
            let place = (in_rows(&subscripts, &extents) - first) as usize * usize::from(ty.bytes);
            (place, self.sizes.memory.locate(array, &subscripts))
        };
        let (pairs, storage) =
            (ranges.into_iter().multi_cartesian_product().map(pair).collect_vec(), &self.host.memory);
        let bytes = self.bytes(array);
        for &(place, (object, offset)) in &pairs {
            if let Some(element) = storage.element(object, offset, ty) {
                bytes[place..][..element.len()].copy_from_slice(&element);
            }
        }
        Ok(if transfer.written.is_some() { pairs } else { vec![] })
    }

    fn deliver(&mut self, array: ArrayId, pairs: &[Pair]) -> Result<(), Failure> {
        let (Array { name, element: ty, .. }, storage) = (&self.nest.arrays[array], &self.host.memory);
        let bytes = self.bytes(array);
        for &(place, (object, offset)) in pairs {
            let result = &bytes[place..][..ty.bytes.into()];
            match storage.element(object, offset, *ty) {
                Some(mut element) => element.copy_from_slice(result),
                None if result.iter().all(|&byte| byte == UNSET) => {}
                None => {
                    let message =
                        format!("a kernel stored to an element of `{name}` that the C never reaches");
                    return Err(Failure::Fatal(Error::Refused(message)));
                }
            }
        }
        Ok(())
    }

    fn perform(&mut self, block: &[Host]) -> Result<(), Failure> {
        block.iter().try_for_each(|step| match step {
            Host::Loop(counter, range, body) => {
                let values = self.sizes.affine(&range.first)..=self.sizes.affine(&range.last);
                values.step_by(range.step as usize).try_for_each(|value| {
                    self.sizes.vars.insert(*counter, value.into());
                    self.perform(body)
                })
            }
            Host::If(condition, body) if self.sizes.holds(condition) => self.perform(body),
            Host::If(..) => Ok(()),
            Host::Reserve(array, counts) => {
                let counts = counts.iter().map(|count| self.sizes.affine(count).max(0));
                self.reserve(*array, counts.fold(1, i64::saturating_mul))
            }
            Host::Launch(kernel, blocks) => self.launch(*kernel, blocks).map_err(Failure::Fatal),
        })
    }

    fn launch(&mut self, kernel: usize, blocks: &[Affine; 3]) -> Result<(), Error> {
        let GridKernel { block, code, .. } = &self.kernels[kernel];
        let argument = |name: &Name| match *name {
            Name::Var(var) => self.sizes.vars[&var].to_bits(passed_as(self.nest.vars[var].ty)),
            _ => self.address(name.as_array().expect("a device has no `errno`")),
        };
        let arguments = code.parameters.iter().map(argument).collect_vec();
        let grid = Shape(blocks.each_ref().map(|count| self.sizes.affine(count) as u64));
        let (block, name) = (Shape(block.map(|side| side as u64)), kernel_name(self.nth, kernel));
        let Device { gpu, module, source, runs, .. } = self.device;
        let place = module.kernel_names().iter().position(|known| *known == name);
        let place = place.expect("the module has each kernel");
        let KernelRun { kernel, run } = match runs.entry(place) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let kernel = module.kernel(place).map_err(shown_in(source))?;
                let run = gpu.prepare(&fermi::Launch { kernel: &kernel, grid, block, arguments: vec![] });
                new.insert(KernelRun { run: run.map_err(Error::Refused)?, kernel })
            }
        };
        gpu.launch(&fermi::Launch { kernel, grid, block, arguments }, run).map_err(shown_in(source))
    }
}
