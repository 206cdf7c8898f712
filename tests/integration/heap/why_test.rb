require_relative '../support/integration_test_case'
require_relative '../support/heap_target'

class WhyTest < IntegrationTestCase
  include HeapTarget

  def paths_of(answer, *keys) = answer['paths'].map { _1.values_at('path', *keys) }

  on_rubies(:the_instances_of_a_class, Rubies::OLDEST_AND_NEWEST) do |ruby|
    target = start_growing(ruby)
    ['leak 30 constant', 'leak 20 global', 'leak 10 thread_local'].each { target.ask(_1) }
    answer = json('why', target.pid, 'Item')
    assert_equal [560, 1120], answer.values_at('objects', 'retained_objects')
    assert_equal [['Shop::RECENT[*]', 500, 1000], ['Shop::ORDERS[*]', 30, 60], ['$events[*]', 20, 40],
                  ['Thread.current[:log][*]', 10, 20]], paths_of(answer, 'objects', 'retained_objects')
    assert_equal answer['retained_bytes'], answer['paths'].sum { _1['retained_bytes'] }
    assert_equal answer, json('why', dump(target, 'heap.json'), 'Item')
  end

  def test_every_path_to_an_address
    target = start_growing
    memprof!('attach', target.pid)
    target.ask('leak 1 indexed')
    address = target.ask('address_of Shop::BY_ID.values[0]')
    answer = json('why', target.pid, address)
    assert_equal ['Item', address, PATH, line_of(SCRIPT, :item), 2],
                 answer.values_at('class', 'address', 'file', 'line', 'retained_objects')
    assert_equal [['Shop::BY_ID[*]'], ['Shop::BY_NAME[*]']], paths_of(answer).first(2).sort

    holder = json('why', target.pid, target.ask('address_of Shop::RECENT'))
    assert_equal [['Shop::RECENT'], 1001], [paths_of(holder).first, holder['retained_objects']]
    assert_match(/^Retains +[\d.]+ KiB in 1,001 objects/, memprof!('why', target.pid, holder['address']).out)
  end

  def test_paths_that_differ_only_in_a_key_are_one
    target = start_growing
    target.ask("address_of ('aa'..'az').each{|k|Shop::SESSIONS[k]=[Passing.new(1)]}")
    assert_equal [['Shop::SESSIONS[*][*]', 26]], paths_of(json('why', target.pid, 'Passing'), 'objects')
  end

  on_rubies(:the_locals_of_a_suspended_fiber, WITH_LIBRARY.select { _1.series >= 205 }) do |ruby|
    target = start_growing(ruby)
    target.ask('address_of ($fiber=Fiber.new{Thread.current[:mine]=Passing.new(1);Fiber.yield}).tap(&:resume)')
    assert_equal [['$fiber → Thread.current[:mine]']], paths_of(json('why', target.pid, 'Passing'))
  end

  def test_rubys_own_dump
    target = start_growing
    target.ask('leak 30 key')
    assert_equal [['Shop → (Array)[*]', 500], ['Shop → (Hash)[*]["after.save"][*]', 30]],
                 paths_of(json('why', dump_by_ruby(target, 'ruby.json'), 'Item'), 'objects')
  end

  on_rubies(:subclasses_and_holders, Rubies::OLDEST_AND_NEWEST) do |ruby|
    path = dump(start_ruby('heap/holdings.rb', ruby:), 'heap.json')
    assert_match(/its subclasses, such as Catalog::Product, have 600; --subclasses/, memprof!('why', path, 'Catalog::Record').out)
    answer = json('why', path, 'Catalog::Record', '--subclasses')
    assert_equal [['Catalog::MAIN → @products[*]', 600]], paths_of(answer, 'objects')
    assert_equal [['String', 600], ['Catalog::Product', 600]], answer['classes'].map { _1.values_at('class', 'objects') }
    assert_equal 600, json('why', path, 'Catalog::Priced', '--subclasses')['objects']

    ['Catalog::MAIN → @products', 'Catalog::MAIN -> @products', 'Catalog::Index#@products'].each do |name|
      assert_equal [name, 'Array', 1201], json('why', path, name).values_at('holder', 'class', 'retained_objects')
    end
    assert_equal [['$first_name'], ['$second_name']], paths_of(json('why', path, '$second_name')).first(2).sort
    assert_match(/no such holder/, memprof('why', path, 'Catalog::MAIN → @product').err)
    assert_equal 2, memprof('why', path, '0x1230', '--subclasses').status.exitstatus
  end

  def test_what_is_not_there
    target = start_growing
    assert_equal [0, []], json('why', target.pid, 'Passing').values_at('objects', 'paths')
    { 'Itme' => /there is no class Itme/, '0x1230' => /nothing keeps an object at 0x1230 alive/ }.each do |subject, message|
      result = memprof('why', target.pid, subject)
      assert_equal 1, result.status.exitstatus
      assert_match message, result.err
    end
  end

  def test_a_hostile_name_stays_text
    target = start_growing
    target.ask('address_of Shop::SESSIONS["\e[31m\"\xff<b>"]=Passing.new(1)')
    assert_equal [["Shop::SESSIONS[\"\e[31m\"\\xFF<b>\"]"]], paths_of(json('why', target.pid, 'Passing', '--strings'))
    refute_includes memprof!('why', target.pid, 'Passing', '--strings').out, "\e"
    assert_operator objects_in(dump(target, 'heap.json', '--strings')).size, :>, 1000
  end
end
