# After reports on Fiddle and FFI bindings: a C function returns a string that the caller must free, and it does not.
require "fiddle"

STRDUP = Fiddle::Function.new(Fiddle::Handle::DEFAULT["strdup"], [Fiddle::TYPE_VOIDP], Fiddle::TYPE_VOIDP)

def evaluate(context)
  STRDUP.call(context).to_s # @cause
end

context = "flag=on;" * 1000
count = 0
loop do
  evaluate(context)
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  sleep 0.02
end
