require_relative '../support/native'

class MapsAddressTest < IntegrationTestCase
  include Native

  def at(target, code) = maps(target, hex(value(target, code)))

  def text_at(target, address) = memprof!('maps', target.pid, hex(address)).out

  def stack_of(target, thread)
    maps(target, '--regions')['regions'].select { _1['name'] == "thread #{thread}" }.last['start'].hex
  end

  def test_a_function_a_variable_and_an_inlined_call
    target = start_driver
    function = at(target, 'Leaky.address_of_leak_one + 4')
    assert_equal ['image', extension, '.text', 'leak_one', File.join(TARGETS, EXTENSION), c_line(:leak), 4],
                 function.values_at('kind', 'module', 'section', 'function', 'file', 'line', 'symbol_offset')
    assert_equal %w[.bss latest], at(target, 'Leaky.address_of_latest').values_at('section', 'variable')

    base = function['address'].hex - function['offset'].hex
    call = base + `objdump -d --disassemble=inlined #{extension}`[/^ *(\h+):.*call.*calloc/, 1].hex
    assert_match(/^Function +leak_inlined at \S+:#{c_line(:inlined)}\nInlined in inlined at \S+:#{c_line(:inlined_call)}$/,
                 text_at(target, call))
    assert_equal ['inlined'], maps(target, call.to_s)['inlined_into'].map { _1['function'] }
  end

  def test_plt_stubs
    target = start_driver
    base = maps(target)['modules'].find { _1['path'] == extension }['base'].hex
    stubs = `objdump -d #{extension}`.scan(/^(\h+) <(malloc|__cxa_finalize)@plt>:/)
    assert_equal 2, stubs.size
    stubs.each do |offset, name|
      assert_equal [name] * 2, [0, name == 'malloc' ? 11 : 5].map { maps(target, hex(base + offset.hex + _1))['plt_stub'] }
      assert_match(/^PLT stub +for #{name}$/, text_at(target, base + offset.hex))
    end
  end

  on_rubies :objects_have_their_class_without_an_agent, Rubies::EACH_BUILD.reject(&:bare) do |ruby|
    target = start_driver(ruby)
    target.ask('module Shop; class Cart; @size = "Large".freeze; end; end; $kept = [Shop::Cart.new, "text", ' \
               'Widget.new.extend(Comparable), Class.new(Widget) { @name = "Wrong".freeze }.new]')
    addresses = value(target, '$kept.map { |object| address_of(object) }')
    objects = addresses.map { maps(target, hex(_1 + 8))['object'] }
    assert_equal addresses.map { hex(_1) }, objects.map { _1['address'] }
    assert_equal ['Shop::Cart', 'String', 'Widget', nil], objects.map { _1['class'] }
  end

  def test_a_recorded_object_has_its_site_and_stack
    target = start_driver
    earlier = value(target, 'address_of($earlier = widget)')
    memprof!('attach', target.pid, '--stacks', 'all')
    address = value(target, 'address_of($later = widget)')
    object = maps(target, hex(address))['object']
    assert_equal ['Widget', File.join(TARGETS, DRIVER), line_of(DRIVER, :widget)], object.values_at('class', 'file', 'line')
    assert_includes methods_of(object), 'Object#widget'
    assert_match(/^Object +Widget, .*\nAllocated +at \S+driver.rb:#{line_of(DRIVER, :widget)}$/, text_at(target, address))
    assert_match(/^Allocated +before the recording began/, text_at(target, earlier))

    # A detach that is killed leaves the hooks off, so the slot may be another object's by now.
    memprof('detach', target.pid, env: { 'MEMPROF_FAULT' => 'kill-at-2' })
    assert_nil maps(target, hex(address))['object']['file']
  end

  def test_a_free_slot
    target = start_driver
    addresses = value(target, 'Array.new(3000) { widget }.map { address_of(_1) }.last(5).tap { GC.start }')
    assert_includes addresses.map { maps(target, hex(_1))['object']['live'] }, false
  end

  def test_a_block_of_malloc
    target = start_driver
    unsampled = value(target, 'Leaky.leak(1, 50_000)')
    assert_equal ['malloc', 'arena 0', nil], maps(target, hex(unsampled)).values_at('kind', 'arena', 'block')
    memprof!('attach', target.pid, '--native')
    address = value(target, 'Leaky.leak(1, 50_000)')
    block = maps(target, hex(address + 49_999))['block']
    assert_equal [hex(address), 50_000], block.values_at('address', 'size_bytes')
    assert_equal %w[leak_one leak Leaky.leak], methods_of(block).first(3)
    assert_match(/^Block +of 50,000 bytes at #{hex(address)}, allocated by\n +leak_one /, text_at(target, address))
    assert_match(/^Block +not among those/, text_at(target, unsampled))
  end

  def test_a_waiting_thread_has_gdbs_chain_and_is_not_stopped
    target = start_driver
    assert_equal 'waiting', target.ask('Importer.new.wait(1)')
    await_idle(target)
    thread = maps(target, hex(stack_of(target, target.pid)))['thread']
    assert_equal [target.pid, true, 0], thread.values_at('id', 'complete', 'pause_ms')
    assert_frames_as_gdb gdb_frames(target), thread['frames'], maps(target)['modules']
  end

  on_rubies :a_chain_passes_through_hooks_and_jit_code, NEWEST do |ruby|
    target = start_driver(ruby)
    memprof!('attach', target.pid, '--trace', 'all')
    assert_equal 'waiting', target.ask('4.times { Importer.new.wait(1) }')
    3.times { assert_equal 'waiting', target.ask }
    await_idle(target)
    thread = maps(target, hex(stack_of(target, target.pid)))['thread']
    assert thread['complete']
    assert_match(/read wait_for_a_line leak_and_wait leak_then_wait .* around /, methods_of(thread).join(' '))
    assert_equal ruby.yjit?, methods_of(thread).include?('(JIT code)')
  end

  def test_only_a_running_thread_is_stopped
    target = start_driver
    target.ask('Leaky.start_spinning')
    await_idle(target)
    spinner = (Dir.children("/proc/#{target.pid}/task").map(&:to_i) - [target.pid]).max
    switches = -> { File.read("/proc/#{target.pid}/status").scan(/ctxt_switches:\s+(\d+)/) }
    before = switches.call
    address = stack_of(target, spinner)
    wait_until('it spins') { methods_of(maps(target, hex(address))['thread']).first == 'spin' }
    assert_match(/^Thread +#{spinner} \(.*\), stopped for .*\nCalls +innermost first\n +spin /, text_at(target, address))
    assert_equal before, switches.call
  end
end
