# In Ruby 1.8's syntax. Each class has instances that one kind of holder keeps.
STDOUT.sync = true

%w[InConstant InGlobal InVariable InKey InMember InLocal InBlockLocal InThread InReceiver InEnumerator
   InHandler InString Garbage Leak].each { |name| Object.const_set(name, Class.new).name }
Pair = Struct.new(:left, :right)
Pair.name

class InReceiver
  def greet(name) # @method
    name
  end
end

module Registry
  LIST = [InConstant.new]
  LEAKS = []
  @options = { :handler => InKey.new }
  @plain = InVariable.new
end

def closure
  secret = InLocal.new
  proc { secret } # @block
end

def nested_closure
  [1].map do
    inner = InBlockLocal.new
    proc { inner }
  end
end

def prepare
  $global = InGlobal.new
  $pair = Pair.new(1, InMember.new)
  $closure = closure
  $nested = nested_closure
  $method = InReceiver.new.method(:greet)
  $builtin = 'text'.method(:upcase)
  $enumerator = [InEnumerator.new].each
  $tagged = 'a tagged string'
  $tagged.instance_variable_set(:@tag, InString.new)
  $worker = Thread.new { Thread.current[:job] = InThread.new; sleep }
  $file = File.open(__FILE__)
  $keys = { 'session-7f3a9c01d2e4' => [] }
  handler = [InHandler.new]
  at_exit { handler }
end

def leak
  500.times { Registry::LEAKS << Leak.new } # @leak
  500.times { Garbage.new } # @garbage
end

def collect
  GC.start
end

def churn
  loop { Array.new(1000) { |i| i.to_s } }
end

prepare
puts 'ready'
while (line = STDIN.gets)
  send(line.chomp)
  puts 'done'
end
