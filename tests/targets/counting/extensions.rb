require_relative 'measured'

require ARGV[0]
measured do
  3.times { Object.new } # The agent first reads the VM's count when Ruby next checks for interrupts.
  allocate_early # @early
  require ARGV[1]
  allocate_late # @late
  Object.new # A new site, at which the agent reads the VM's count.
end
