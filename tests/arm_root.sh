#!/bin/sh
# Debian's Python, numpy and Pillow for armhf or arm64, unpacked into a folder, with a `python` there that runs them
# under QEMU. Nothing is installed on this machine.
set -eu
architecture=$1
mkdir -p "$2/lists/partial" "$2/cache/archives/partial" "$2/root"
folder=$(cd "$2" && pwd)
case $architecture in
  armhf) emulator="qemu-arm -cpu cortex-a9" triplet=arm-linux-gnueabihf ;;
  arm64) emulator="qemu-aarch64 -cpu cortex-a72" triplet=aarch64-linux-gnu ;;
esac

: > "$folder/status"
apt() {
  apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" -o APT::Sandbox::User="$(id -un)" \
    -o Dir::State::lists="$folder/lists" -o Dir::State::status="$folder/status" -o Dir::Cache="$folder/cache" \
    -o Acquire::Languages=none "$@"
}
apt update
apt install --download-only --no-install-recommends python3 python3-numpy python3-pil libstdc++6
for package in "$folder"/cache/archives/*.deb; do dpkg -x "$package" "$folder/root"; done
rm -r "$folder/lists" "$folder/cache"

# onnxruntime reads this, and crashes on an x86's. These are a Raspberry Pi 4's cores.
if [ "$architecture" = arm64 ]; then
  mkdir -p "$folder/root/proc"
  for core in $(seq 0 $(($(nproc --all) - 1))); do
    printf 'processor\t: %s\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n' "$core"
  done > "$folder/root/proc/cpuinfo"
fi

libraries=$folder/root/usr/lib/$triplet
cat > "$folder/python" <<END
#!/bin/sh
exec $emulator -L "$folder/root" -E PYTHONHOME="$folder/root/usr" -E PYTHONEXECUTABLE="$folder/python" \\
  -E LD_LIBRARY_PATH="$libraries/blas:$libraries/lapack" "$folder/root/usr/bin/python3" "\$@"
END
chmod +x "$folder/python"
