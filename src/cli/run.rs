//! `tosac run`, and the set-up that `tosac bench` shares with it.

use std::collections::BTreeMap;
use std::path::Path;

use tosac::runtime::manifest::{ConstantMeaning, Size};
use tosac::runtime::{self, Bundle, Device, Manifest, Profile, Program, Tensor};

use super::args::{CompileFlags, RunArgs, is_stream};
use super::compile::{self, read_source, report, watched};
use super::device::Candidate;
use super::npy::Array;
use super::staged::{self, StagedFiles};
use super::{Failure, compare, npy, npz, print, random, stage, values};

pub fn run(args: &RunArgs) -> Result<(), Failure> {
    let mut job = Job::prepare(args)?;
    let results = job.call()?;
    for (index, output) in results.outputs.iter().enumerate() {
        let name = job.program.manifest().output_names.get(index);
        let name = name.map_or(String::new(), |name| format!(" {name:?}"));
        print::lines(&format!(
            "output{index}{name}: {} = {}",
            output.ty(),
            values::preview(output)
        ))?;
    }
    job.check(&results)?;
    job.save(&results)
}

/// A program on its device, with its inputs.
pub struct Job<'a> {
    args: &'a RunArgs,
    pub device: Device,
    pub program: Program,
    pub inputs: Vec<Tensor>,
    expected: Vec<Array>,
    /// Kept only for `-o`, since it holds a copy of the weights.
    bundle: Option<Bundle>,
}

#[derive(Default)]
pub struct Results {
    outputs: Vec<Tensor>,
    profile: Option<Profile>,
}

impl<'a> Job<'a> {
    pub fn prepare(args: &'a RunArgs) -> Result<Self, Failure> {
        let paths = args.input.iter().chain(&args.expect).chain([&args.program]);
        for path in paths.clone() {
            staged::check_apart("--profile", args.profile.as_deref(), npz::split(path).0)?;
        }
        if paths.filter(|path| is_stream(path)).count() > 1 {
            return Err(Failure::usage("only one file can come from standard input"));
        }
        // A misspelt path is reported before a long compile, not after it.
        let (given, expected) = (npy::read(&args.input)?, npy::read(&args.expect)?);
        let candidate = Candidate::open(args.device, args.profile.is_some())?;
        let bundle = if is_bundle(&args.program) {
            load_bundle(&args.program, &args.compile)?
        } else {
            compile(&args.program, &args.compile, &candidate)?
        };

        let manifest = bundle.manifest();
        if args.compile.options.entry.is_none() && manifest.entries().len() > 1 {
            let (entry, all) = (&manifest.entry, manifest.entries().join(", @"));
            print::note(format_args!("running @{entry}; --entry chooses among @{all}"));
        }
        check_count("--input", given.len(), manifest, "takes", manifest.inputs.len())?;
        check_count("--expect", expected.len(), manifest, "returns", manifest.outputs.len())?;
        let given = npz::in_order_of(&manifest.input_names, given)?;
        let expected = npz::in_order_of(&manifest.output_names, expected)?;
        let mut inputs = Vec::new();
        for (index, array) in given.into_iter().enumerate() {
            inputs.push(as_input(array, index, manifest)?);
        }

        let device = candidate.settle(manifest)?;
        let mut program =
            stage::showing("load", || device.load(&bundle)).map_err(|error| blame(args, error))?;
        let mut sizes = args.compile.options.dim.iter().copied().collect::<BTreeMap<_, _>>();
        for (number, (key, text)) in args.constant.iter().enumerate() {
            if args.constant[..number].iter().any(|(earlier, _)| earlier == key) {
                return Err(Failure::usage(format!("constant {key} is given twice")));
            }
            let value: i32 = text.parse().map_err(|_| {
                Failure::refused(format!("constant {key} cannot be {text:?}, which is not an i32"))
            })?;
            program.set_constant(key, value).map_err(|error| blame(args, error))?;
            sizes.extend(dimension_of(manifest, key).map(|place| (place, value as u64)));
        }
        if inputs.is_empty() && !manifest.inputs.is_empty() {
            print::note(format_args!("no --input, so the inputs are random (seed {})", args.seed));
            let types = random::types(manifest, &sizes)?;
            if manifest.is_dynamic() {
                let types: Vec<String> = types.iter().map(ToString::to_string).collect();
                print::note(format_args!(
                    "their types are {}; --dim sets a size",
                    types.join(", ")
                ));
            }
            inputs = random::tensors(manifest, &types, args.seed)?;
        }
        let bundle = args.compile.bundle.is_some().then_some(bundle);
        Ok(Self { args, device, program, inputs, expected, bundle })
    }

    pub fn call(&mut self) -> Result<Results, Failure> {
        let called = stage::showing("run", || {
            if self.args.profile.is_some() {
                self.program
                    .profile(&self.inputs)
                    .map(|(outputs, profile)| (outputs, Some(profile)))
            } else {
                self.program.run(&self.inputs).map(|outputs| (outputs, None))
            }
        });
        let (outputs, profile) = called.map_err(|error| blame(self.args, error))?;
        Ok(Results { outputs, profile })
    }

    /// Compares with `--expect`, and reports every result that differs.
    pub fn check(&self, results: &Results) -> Result<(), Failure> {
        let mut differences = Vec::new();
        let pairs = results.outputs.iter().zip(&self.expected);
        for (index, (got, Array { name, tensor: want, .. })) in pairs.enumerate() {
            if let Some(how) = compare::difference(&npy::stored(got), want, self.args.tolerance) {
                let cure = npy::cure(want.element(), got.element());
                differences.push(format!("output{index} differs from {name}: {how}{cure}"));
            }
        }
        if !differences.is_empty() {
            return Err(Failure::refused(differences.join("\nerror: ")));
        }
        if !self.expected.is_empty() {
            print::note("the results match --expect");
        }
        Ok(())
    }

    /// Writes what the flags ask for. It comes last, so that a failure leaves earlier files alone.
    pub fn save(&self, results: &Results) -> Result<(), Failure> {
        let mut files = StagedFiles::default();
        if let Some(dir) = &self.args.output_dir {
            for (index, output) in results.outputs.iter().enumerate() {
                files.add(&dir.join(format!("output{index}.npy")), |file| {
                    npy::write(file, output)
                })?;
            }
        }
        if let (Some(path), Some(profile)) = (&self.args.profile, &results.profile) {
            files.add(path, |file| {
                serde_json::to_writer_pretty(&mut *file, profile)?;
                writeln!(file)
            })?;
        }
        if let (Some(dir), Some(bundle)) = (&self.args.compile.bundle, &self.bundle) {
            compile::save(bundle, dir)?;
        }
        files.commit()
    }
}

/// Code that we have just compiled must not fault. A bundle's code may have been altered.
pub fn blame(args: &RunArgs, error: runtime::Error) -> Failure {
    match error.kind() {
        runtime::ErrorKind::Fault if !is_bundle(&args.program) => Failure::internal(error),
        _ => error.into(),
    }
}

/// The argument and axis that a constant stands for.
fn dimension_of(manifest: &Manifest, key: &str) -> Option<(usize, usize)> {
    let shaders = manifest.kernels.iter().flat_map(|kernel| &kernel.shader);
    let mut constants = shaders.flat_map(|shader| &shader.constants);
    match constants.find(|it| it.name == key || key.parse() == Ok(it.id))?.meaning {
        ConstantMeaning::Size(Size::Dimension { input, axis }) => Some((input, axis)),
        _ => None,
    }
}

fn is_bundle(path: &Path) -> bool {
    !is_stream(path) && path.is_dir()
}

fn compile(path: &Path, flags: &CompileFlags, device: &Candidate) -> Result<Bundle, Failure> {
    let options = device.options_for(&flags.options)?;
    let Some(stage) = flags.emit else {
        let output = compile::bundle_of_file(path, &options, &flags.cache)?;
        return Ok(report(output, flags));
    };
    let source = read_source(path)?;
    // The compile below gives the same notes.
    print::lines(&watched(&source, || tosac::emit(&source, &options, stage))?.value)?;
    Ok(report(compile::bundle(&source, &options, &flags.cache)?, flags))
}

/// Compile's flags cannot change a bundle, so they are accepted only where they agree with it.
fn load_bundle(dir: &Path, flags: &CompileFlags) -> Result<Bundle, Failure> {
    let (options, shown) = (&flags.options, dir.display());
    for (flag, given) in [
        ("--emit", flags.emit.is_some()),
        ("--keep-f64", options.keep_f64),
        ("--narrow-f64", options.narrow_f64),
        ("--precision", options.precision.is_some()),
        ("--tuning", options.tuning.is_some()),
        ("--timing", flags.timing),
        ("--large-tensors", options.large_tensors),
        ("--no-fusion", options.no_fusion),
        ("--specialize", !options.specialize.is_empty()),
    ] {
        if given {
            return Err(Failure::usage(format!(
                "{flag} needs a source file, and {shown} is a bundle"
            )));
        }
    }
    let mut bundle = Bundle::load(dir)?;
    if let Some(names) = &options.entry {
        // A name may have a comma of its own.
        let is_one = bundle.manifest().entries().contains(&names.as_str());
        for name in names.split(|it| it == ',' && !is_one).rev() {
            let known = bundle.manifest().entries().join(",");
            bundle = bundle.with_entry(name).map_err(|_| {
                Failure::usage(format!("{shown} was compiled with --entry {known}, not {name}"))
            })?;
        }
    }
    let manifest = bundle.manifest();
    for (flag, given, built) in [
        ("--target", options.target.map(|target| target.name()), &manifest.target),
        ("--arch", options.arch.as_deref(), &manifest.arch),
    ] {
        if let Some(given) = given.filter(|given| given != built) {
            return Err(Failure::usage(format!(
                "{shown} was compiled with {flag} {built}, not {given}"
            )));
        }
    }
    for &((input, axis), size) in &options.dim {
        let own = manifest.inputs.get(input).and_then(|ty| ty.shape.get(axis));
        if own.is_none_or(|own| own.as_fixed().is_some_and(|own| own != size)) {
            return Err(Failure::usage(format!(
                "{shown} has no dimension {input}:{axis} that can be {size}"
            )));
        }
    }
    Ok(bundle)
}

/// A flag that names tensors is given for all of them, or for none.
fn check_count(
    flag: &str,
    given: usize,
    manifest: &Manifest,
    verb: &str,
    wanted: usize,
) -> Result<(), Failure> {
    if given == 0 || given == wanted {
        return Ok(());
    }
    let count = |n: usize, noun: &str| format!("{n} {noun}{}", if n == 1 { "" } else { "s" });
    let (entry, tensors, arrays) =
        (&manifest.entry, count(wanted, "tensor"), count(given, "array"));
    Err(Failure::refused(format!("@{entry} {verb} {tensors}, but {flag} names {arrays}")))
}

fn as_input(
    Array { name, tensor: array, .. }: Array,
    index: usize,
    manifest: &Manifest,
) -> Result<Tensor, Failure> {
    let wanted = &manifest.inputs[index];
    let input = npy::restored(&array, wanted.element);
    // The runtime checks dynamic sizes, against each other too.
    let is_dynamic = wanted.dimensions().is_none() && input.element() == wanted.element;
    if is_dynamic || input.ty() == *wanted {
        return Ok(input);
    }
    let (found, entry) = (array.ty(), &manifest.entry);
    let (cure, why) =
        (npy::cure(array.element(), wanted.element), manifest.why_fixed(index, &found));
    Err(Failure::refused(format!(
        "{name} holds {found}, but input {index} of @{entry} is {wanted}{cure}{why}"
    )))
}
