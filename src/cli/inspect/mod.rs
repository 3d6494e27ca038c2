//! `tosac inspect`.

mod agreement;
mod bundle;
mod interface;
mod module;
mod program;
mod registers;
mod text;

use serde_json::json;
use tosac::Target;
use tosac::runtime::Bundle;
use tosac_shaders::Module;
use tosac_shaders::reflect::reflect;

use super::args::InspectArgs;
use super::spirv::{self, Input};
use super::{Failure, print};

pub fn inspect(args: &InspectArgs) -> Result<(), Failure> {
    print::lines(&match spirv::open(&args.path)? {
        Input::Bundle(bundle) => report_bundle(args, &bundle)?,
        Input::Module(module) => report_module(args, &module)?,
    })
}

fn report_bundle(args: &InspectArgs, bundle: &Bundle) -> Result<String, Failure> {
    if !args.constant.is_empty() {
        return Err(Failure::usage("--constant needs one .spv file, not a bundle"));
    }
    if bundle.manifest().target == Target::Spirv.name() {
        agreement::check(bundle, &args.path)?;
    }
    let interfaces = interface::of_kernels(bundle, &registers::count(bundle, args.registers)?);
    Ok(if args.json {
        format!("{:#}", bundle::as_json(bundle, &interfaces))
    } else {
        bundle::as_text(bundle, &interfaces)
    })
}

fn report_module(args: &InspectArgs, module: &Module) -> Result<String, Failure> {
    if args.registers {
        return Err(Failure::usage("--registers needs a bundle of PTX or CUDA"));
    }
    let reflection = reflect(module, &args.constant)
        .map_err(|error| spirv::refused(spirv::name(&args.path), error))?;
    Ok(if args.json { format!("{:#}", json!(reflection)) } else { module::as_text(&reflection) })
}
