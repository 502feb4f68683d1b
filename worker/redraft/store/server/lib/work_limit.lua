-- Bounds how long one script blocks Redis. A script that loops records its work here, stops when the
-- limit is reached, and returns a flag for its caller to run it again.
local work_limit = {}

local MAX_ITEMS, MAX_BYTES = 500, 4e6  -- Each takes about 20 ms.
local work_fraction = 0

function work_limit.is_reached() return work_fraction >= 1 end

function work_limit.record_item() work_fraction = work_fraction + 1 / MAX_ITEMS end

-- Records that the script has read `text`, which may be nil or false.
function work_limit.record_bytes(text) work_fraction = work_fraction + #(text or '') / MAX_BYTES end

function work_limit.reset() work_fraction = 0 end

return work_limit
