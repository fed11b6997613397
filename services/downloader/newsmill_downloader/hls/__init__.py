"""HLS streams, stored as MP4. Our client fetches every byte, and FFmpeg only rearranges them."""
