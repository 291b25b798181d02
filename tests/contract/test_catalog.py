import boto3
import pytest

from shardline.contract import catalog


def test_the_catalog_agrees_with_ec2(aws):
    described = {
        each["InstanceType"]: each
        for each in boto3.client("ec2").describe_instance_types(InstanceTypes=list(catalog.INSTANCES))[
            "InstanceTypes"
        ]
    }
    for name, instance in catalog.INSTANCES.items():
        ec2 = described[name]
        [gpu] = ec2.get("GpuInfo", {}).get("Gpus", [{}])
        [disk] = ec2.get("InstanceStorageInfo", {}).get("Disks", [{}])
        assert instance == catalog.Instance(
            name=name,
            vcpus=ec2["VCpuInfo"]["DefaultVCpus"],
            memory_mib=ec2["MemoryInfo"]["SizeInMiB"],
            gpus=gpu.get("Count", 0),
            gpu_name=gpu.get("Name", ""),
            gpu_memory_mib=gpu.get("MemoryInfo", {}).get("SizeInMiB", 0),
            nvme_disks=disk.get("Count", 0),
            nvme_disk_gb=disk.get("SizeInGB", 0),
            efa_interfaces=ec2["NetworkInfo"].get("EfaInfo", {}).get("MaximumEfaInterfaces", 0),
            usd_per_hour=instance.usd_per_hour,
        )
        assert ec2["ProcessorInfo"]["SupportedArchitectures"] == ["x86_64"]
        assert gpu.get("Manufacturer") == "NVIDIA" or ec2["ProcessorInfo"]["Manufacturer"] == "Intel"


def test_every_type_belongs_to_one_fleet_and_fits_a_cloudformation_mapping():
    assert sorted([*catalog.TRAINING, *catalog.INFERENCE]) == sorted(catalog.INSTANCES)
    assert max(len(catalog.TRAINING), len(catalog.INFERENCE)) <= 200


def test_a_missing_price_is_not_zero():
    assert all(each.usd_per_hour is None or each.usd_per_hour > 0 for each in catalog.INSTANCES.values())
    assert catalog.INSTANCES["p5e.48xlarge"].usd_per_hour is None


def test_the_gpu_fleet_can_count_on_nvme():
    assert all(each.nvme_gb for each in catalog.TRAINING.values())


@pytest.mark.parametrize(
    ("name", "amx", "flex"),
    [
        ("c5.12xlarge", False, False),
        ("c6i.large", False, False),
        ("c7i.large", True, False),
        ("m8i-flex.large", True, True),
    ],
)
def test_dl_boost_follows_the_generation(name, amx, flex):
    instance = catalog.inference_instance(name)
    assert (instance.vnni, instance.amx, instance.flex) == (True, amx, flex)


@pytest.mark.parametrize(
    ("find", "name"),
    [
        (catalog.training_instance, name)
        for name in ("c7i.large", "g5g.xlarge", "g6f.large", "p3dn.24xlarge", "")
    ]
    + [
        (catalog.inference_instance, name)
        for name in ("m5.xlarge", "c5.large", "c5n.18xlarge", "c7g.large", "g6.xlarge")
    ],
)
def test_a_type_that_cannot_work_is_refused_with_some_that_can(find, name):
    with pytest.raises(ValueError, match="these work: ") as refusal:
        find(name)
    for suggestion in str(refusal.value).partition("these work: ")[2].split(", "):
        assert find(suggestion).name == suggestion
