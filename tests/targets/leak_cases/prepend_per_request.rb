# After reports on instrumentation that is set up again and again: each request prepends a new module to one class.
class Gateway
  def charge(cents) = cents
  def refund(cents) = -cents
end

def instrument(target, tags)
  wrapper = Module.new { define_method(:refund) { |cents| tags && super(cents) } }
  target.prepend(wrapper) # @cause
end

count = 0
loop do
  instrument(Gateway, { request: "request-#{count}", region: "north" })
  Gateway.new.charge(100)
  (puts "ready"; $stdout.flush) if (count += 1) == 10
  sleep 0.05
end
