"""The same ResNets in less time on an x86 CPU. All of it is in float32."""
