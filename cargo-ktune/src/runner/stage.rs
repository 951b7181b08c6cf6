//! A case's arguments on a device, and the kernels that run on them.

use super::argument::Argument;
use super::case::Case;
use super::mistake;
use super::program::Program;
use super::rig::{Kernel, Launch, Passed, Rig, Texture};
use super::signature;
use crate::job::Dialect;
use crate::job::spec::Memory;
use crate::python::Value;
use crate::space::Config;
use ktune::__private::tuning::{Bytes, Failure, FailureKind, Region, Unit, Upload, hook};
use ktune::Result;
use std::any::Any;
use std::collections::HashMap;
use std::rc::Rc;

pub struct Stage<'a> {
    case: &'a Case<'a>,
    program: &'a Program<'a>,
    rig: &'a dyn Rig,
    /// By argument.
    places: Vec<Place>,
    /// By a token's defines.
    kernels: HashMap<Vec<(String, String)>, Rc<dyn Kernel>>,
    prepared: HashMap<Config, (Rc<dyn Kernel>, Launch)>,
}

#[derive(Default)]
struct Place {
    /// A texture is checked and restored through its buffer.
    texture: Option<Box<dyn Texture>>,
    buffer: Option<(Region, Box<dyn Any>)>,
}

impl<'a> Stage<'a> {
    /// Also returns the buffers, for the worker to guard and restore.
    pub fn new(case: &'a Case<'a>, program: &'a Program<'a>, rig: &'a dyn Rig) -> Result<(Self, Vec<Upload>)> {
        let mut stage =
            Self { case, program, rig, places: Vec::new(), kernels: HashMap::new(), prepared: HashMap::new() };
        let mut uploads = Vec::new();
        for argument in &case.arguments {
            let place =
                stage.place(argument, &mut uploads).map_err(|error| mistake(argument.blame(error.to_string())))?;
            stage.places.push(place);
        }
        stage.fill_textures(|_| true)?;
        Ok((stage, uploads))
    }

    fn place(&self, argument: &Argument<'_>, uploads: &mut Vec<Upload>) -> Result<Place> {
        let (spec, mut place) = (argument.spec, Place::default());
        let (dialect, setting) = (self.program.source.dialect, self.case.setting(self.case.space.baseline()));
        if matches!(spec.memory, Memory::Texture | Memory::Sampler) {
            place.texture = Some(self.rig.texture(argument, &argument.shape(&setting)?)?);
        }
        let is_buffer = match spec.memory {
            Memory::Constant if dialect == Dialect::OpenCl => true,
            Memory::Local | Memory::Sampler => false,
            _ => self.is_passed(argument) && !argument.is_scalar(),
        };
        if is_buffer {
            let data = if argument.is_scalar() { &argument.bytes(&setting)? } else { &argument.data };
            let (memory, owner) = self
                .rig
                .upload(data)
                .map_err(|error| format!("cannot put its {} bytes on the device: {error}", data.len()))?;
            place.buffer = Some((memory.body, owner));
            if spec.memory != Memory::Texture || argument.is_output {
                uploads.push(Upload { memory, is_scratch: spec.scratch, origin: format!("`{}`", spec.name) });
            }
        }
        Ok(place)
    }

    /// CUDA and HIP take constant and shared memory by other means than a parameter.
    fn is_passed(&self, argument: &Argument<'_>) -> bool {
        match (argument.spec.memory, self.program.source.dialect) {
            (_, Dialect::OpenCl) => true,
            (Memory::Constant, dialect) => dialect.backend() == "host",
            (memory, _) => memory != Memory::Local,
        }
    }

    fn output_places(&self) -> impl Iterator<Item = &Place> {
        self.places.iter().zip(&self.case.arguments).filter(|(_, argument)| argument.is_output).map(|(place, _)| place)
    }

    pub fn outputs(&self) -> impl Iterator<Item = Region> {
        self.output_places().filter_map(|place| Some(place.buffer.as_ref()?.0))
    }

    pub fn fill_textures(&self, wanted: impl Fn(&Argument<'_>) -> bool) -> Result {
        let places = self.places.iter().zip(&self.case.arguments).filter(|(_, argument)| wanted(argument));
        places
            .filter_map(|(place, _)| place.texture.as_ref().zip(place.buffer.as_ref()))
            .try_for_each(|(texture, (region, _))| texture.fill_from(*region))
    }

    pub fn read(&self, into: &mut Bytes) -> Result {
        into.resize_with(self.case.expected.len(), Vec::new);
        self.output_places().zip(self.outputs()).zip(into).try_for_each(|((place, region), bytes)| {
            place.texture.iter().try_for_each(|texture| texture.copy_to(region))?;
            bytes.resize(region.len, 0);
            self.rig.lab().read(region, bytes)
        })
    }

    pub fn forget_kernels(&mut self) {
        self.prepared.clear();
        self.kernels.clear();
    }

    /// Only the launch itself is timed.
    pub fn run(&mut self, config: Config) -> Result {
        if !self.prepared.contains_key(&config) {
            let setting = self.case.setting(config);
            let kernel = self.kernel(&setting, config == self.case.space.baseline())?;
            let launch = self.launch(&*kernel, &setting)?;
            self.prepared.insert(config, (kernel, launch));
        }
        let (kernel, launch) = &self.prepared[&config];
        hook::warn(|| kernel.warnings());
        let _span = hook::start_span();
        kernel.launch(launch)
    }

    fn kernel(&mut self, setting: &[Value], is_default: bool) -> Result<Rc<dyn Kernel>> {
        let token = self.program.token(setting);
        if let Some(kernel) = self.kernels.get(&token.defines) {
            return Ok(kernel.clone());
        }
        // A signature may follow a parameter, and then a mismatch is only that candidate's.
        let kernel = hook::build(&token, |artifact| {
            let unit =
                if artifact.is_some() { self.program.bare_unit(setting)? } else { self.program.unit(setting)? };
            self.load(&unit, artifact).map_err(|error| match Failure::from(error) {
                Failure { kind: FailureKind::Input, message } if !is_default => message.into(),
                failure => failure.into(),
            })
        })?;
        Ok(self.kernels.entry(token.defines).or_insert(kernel).clone())
    }

    fn load(&self, unit: &Unit, artifact: Option<&[u8]>) -> Result<Rc<dyn Kernel>> {
        let passed: Vec<_> = self.case.arguments.iter().filter(|argument| self.is_passed(argument)).collect();
        let kernel = self.rig.load(self.program.source, unit, artifact, &passed)?;
        if let Some(parameters) = kernel.parameters() {
            signature::check(&unit.entry, parameters, &passed, self.program.source.dialect == Dialect::OpenCl)
                .map_err(mistake)?;
        }
        Ok(kernel)
    }

    fn launch(&self, kernel: &dyn Kernel, setting: &[Value]) -> Result<Launch> {
        let mut launch = Launch { geometry: self.program.geometry(setting)?, values: Vec::new(), extents: Vec::new() };
        for (argument, place) in self.case.arguments.iter().zip(&self.places) {
            let (spec, blame) = (argument.spec, |cause| argument.blame(cause));
            let count = argument.count(setting).map_err(blame)?;
            let passed = match (&place.texture, &place.buffer) {
                _ if spec.memory == Memory::Local => Passed::Local(count * argument.ty.size()),
                _ if count > argument.most => {
                    return Err(blame(format!("it needs {count} elements, more than any sampled configuration")).into());
                }
                (Some(texture), _) => Passed::Address(texture.handle()),
                (None, Some((region, _))) => Passed::Address(region.handle + region.offset as u64),
                (None, None) => Passed::Value(argument.bytes(setting).map_err(blame)?),
            };
            if let Some(symbol) = spec.symbol.as_ref().or((spec.memory == Memory::Constant).then_some(&spec.name)) {
                kernel
                    .set_symbol(symbol, &argument.bytes(setting).map_err(blame)?)
                    .map_err(|error| blame(error.to_string()))?;
            }
            match passed {
                _ if self.is_passed(argument) => {
                    launch.values.push(passed);
                    launch.extents.extend(argument.shape(setting)?.into_iter().map(|size| size as i64));
                }
                Passed::Local(bytes) => launch.geometry.shared_bytes += bytes,
                _ => {}
            }
        }
        Ok(launch)
    }
}
