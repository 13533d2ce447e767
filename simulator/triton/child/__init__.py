"""What runs inside the confined process. Only these modules import Triton."""
